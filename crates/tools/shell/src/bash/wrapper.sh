IFS= builtin read -r -d '' __toolyard_command
[[ -c /dev/null ]] && exec </dev/null
__toolyard_file=$1; shift
__toolyard_report() { [[ -z $__toolyard_file ]] || builtin pwd -P >|"$__toolyard_file" || builtin :; }
trap '{ __toolyard_report; } 2>&-' EXIT
builtin eval -- "$__toolyard_command"
{ __toolyard_status=$?; builtin set +x; __toolyard_report; } 2>&-
builtin exit "$__toolyard_status"
