__toolyard_command=
while IFS= read -r __toolyard_line; do __toolyard_command=$__toolyard_command$__toolyard_line$2; done
[ -c /dev/null ] && exec </dev/null
__toolyard_file=$1; shift 2
__toolyard_report() { [ -z "$__toolyard_file" ] || command pwd -P >|"$__toolyard_file" || :; }
trap '{ __toolyard_report; } 2>&-' EXIT
command eval " $__toolyard_command"
{ __toolyard_status=$?; set +x; __toolyard_report; } 2>&-
exit "$__toolyard_status"
