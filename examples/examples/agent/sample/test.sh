. ./price.sh

status=0
expect() {
  got=$(total "$1" "$2")
  if [ "$got" = "$3" ]; then
    echo "ok: $2 at $1"
  else
    echo "FAILED: $2 at $1 should cost $3, not $got"
    status=1
  fi
}

expect 200 9 1800
expect 200 10 1800
expect 200 11 1980
exit $status
