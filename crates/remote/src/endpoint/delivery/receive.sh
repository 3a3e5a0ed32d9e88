# The far side of sending a worker, for any POSIX shell. The host puts this between braces, so the
# shell has read all of it before any runs, and never takes the bytes that follow for commands.
# Before it, the host sets ty_file, ty_part, ty_size, ty_afresh and the worker's arguments.
#
# There may be no /dev/null, so what is not wanted goes to a variable or to a closed descriptor.

# In two pieces, so that an echo of this script is not taken for its answer.
ty_say() { echo "toolyard-""delivery $*"; }

# A root may have busybox with no links to its programs, even under no other name than `sh`.
ty_busybox() { (ty_name=$1; shift; exec -a "$ty_name" /bin/sh "$@"); }
ty_by=
if ! { ty_out=$(chmod +x ""); [ $? != 127 ]; } 2>&-; then
  if { ty_out=$(busybox true); } 2>&-; then
    ty_by=busybox
  elif { ty_out=$(ty_busybox echo yes); } 2>&- && [ "$ty_out" = yes ]; then
    ty_by=ty_busybox
  fi
fi

# Enters a folder beneath $1 that is this user's. All later steps are relative to it, so it does not
# matter who can rename it. Another user may have taken a name, so there are several.
ty_enter() {
  cd -P "$1" || return
  ty_parent=${PWD%/}
  for ty_number in "" -1 -2 -3 -4 -5 -6 -7 -8 -9; do
    ty_folder=$ty_parent/toolyard-workers$ty_number
    [ -e "$ty_folder" ] || $ty_by mkdir -m 700 "$ty_folder"
    cd -P "$ty_folder" && [ "$PWD" = "$ty_folder" ] && [ -O . ] && return
  done
  return 1
}

ty_is_kept() {
  [ -z "$ty_afresh" ] && [ ! -h "$ty_file" ] && [ -f "$ty_file" ] && [ -O "$ty_file" ] &&
    [ -s "$ty_file" ] && [ -x "$ty_file" ]
}

# An empty file does nothing if it may be run. On a `noexec` mount the shell says 126.
ty_can_run_here() {
  (set -C; : >"$ty_part") || return
  if $ty_by chmod 700 "$ty_part"; then
    "./$ty_part"
    [ $? != 126 ] && return
  fi
  $ty_by rm -f "$ty_part"
  return 1
}

ty_find_place() {
  ty_cache=
  if [ -d "$HOME" ] && [ -O "$HOME" ]; then
    ty_cache=${HOME%/}/.cache
    [ -e "$ty_cache" ] || $ty_by mkdir -m 700 "$ty_cache"
  fi
  for ty_place in "$ty_cache" "$TMPDIR" /tmp /var/tmp /dev/shm /; do
    case $ty_place in /*) ;; *) continue ;; esac
    ty_enter "$ty_place" && $ty_by chmod 700 . || continue
    ty_is_kept && return
    ty_can_run_here && ty_afresh=yes && return
  done
  return 1
}

ty_receive() {
  # What was left when a shell was killed in the middle of this.
  { $ty_by find . -name '*.part' -mmin +60 -exec rm -f {} +; } 2>&-
  ty_say send
  $ty_by head -c "$ty_size" >"$ty_part" || return
  # `head` is content with less, so the host confirms that it has sent all.
  ty_say received
  read -r ty_answer && [ "$ty_answer" = keep ] && $ty_by mv -f "$ty_part" "$ty_file"
}

ty_start=$PWD
ty_say machine "$({ $ty_by uname -sm; } 2>&-)"

ty_lacks=
if [ -z "$ty_by" ]; then
  for ty_name in mkdir chmod head mv; do
    ty_out=$(command -v "$ty_name") || ty_lacks="$ty_lacks $ty_name"
  done
fi
if [ -n "$ty_lacks" ]; then ty_say lacks $ty_lacks; exit 1; fi
if ! { ty_find_place; } 2>&-; then ty_say nowhere; exit 1; fi

if [ -n "$ty_afresh" ]; then
  # A write to a host that has gone must not end the shell before it has tidied up.
  trap : HUP PIPE TERM
  if ! ty_receive; then $ty_by rm -f "$ty_part"; exit 1; fi
  trap - HUP PIPE TERM
fi

# The worker starts where the shell did, if its folder can be named from there in a way that no other
# user can redirect. That is why this shell stays in the folder until the worker has ended.
if [ "/proc/$$/cwd" -ef . ]; then
  ty_folder=/proc/$$/cwd
elif [ "$ty_place" != "$ty_cache" ]; then
  ty_start=$ty_folder
  ty_folder=.
fi
ty_say starting
(cd "$ty_start" && exec "$ty_folder/$ty_file" "$@")
exit
