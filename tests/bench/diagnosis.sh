#!/usr/bin/env bash
# How often `vmclient why` names the planted cause, or finds none where there is none. LOOK=seconds sets its --for.
# The filters are jq's to expand, and every function that reads $case runs in the subshell that sets it.
# shellcheck disable=SC2016,SC2030,SC2031 source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

LOOK=${LOOK:-30}
PLANTED=$BUILD/tests/targets/linux/planted
AT_ONCE=4
cases=0

# The jq filters get the total as $total, and the first cause as the input.
IS_EXPLAINED='$total.trend == "steady" and ($unexplained | fabs) < 0.1 * $total.delta_bytes'
NO_ALARM='$total.trend != "steady" and $total.trend != "unsure"'

# judge LABEL PID FILTER    looks at the process, and leaves a line for the table
judge() {
    local label=$1 pid=$2 filter=$3 verdict=wrong
    vmclient --json why "$pid" --for "${LOOK}s" >"$case.json" 2>"$case.errors" || cat "$case.errors" >&2
    if jq -es ".[0] as \$total | ([.[] | select(.cause == \"unexplained\").delta_bytes] | add // 0) as \$unexplained |
        .[1] | $filter" "$case.json" >/dev/null; then verdict=right; fi
    printf '  %-44s %-6s %s\n' "$label" "$verdict" \
        "$(jq -rs '"\(.[0].trend); \(.[1].cause // "no cause") \(.[1].role // "")"' "$case.json")" >"$case.row"
}

# try FUNCTION ARGUMENT...    runs it beside others, and ends what it starts
try() {
    while [ "$(jobs -pr | wc -l)" -ge "$AT_ONCE" ]; do wait -n || true; done
    cases=$((cases + 1))
    (
        case=$(printf case%03d "$cases") started=
        trap 'kill $started 2>/dev/null || true; wait' EXIT
        "$@"
    ) &
}

# begin COMMAND...    sets pid
begin() {
    "$@" >>"$case.log" 2>&1 </dev/null &
    pid=$!
    end_at_exit "$pid"
}

# planted CAUSE FILTER [LAUNCHER...]
planted() {
    local cause=$1 filter=$2
    shift 2
    begin "$@" "$PLANTED" "$cause" "$LOOK"
    wait_for "$case.log" ready
    judge "planted $cause${1:+, recorded}" "$pid" "$filter"
}

# both CAUSE FILTER [FUNCTION]    the recorded run must also name that function
both() {
    try planted "$1" "$2"
    try planted "$1" "$2${3:+ and any(.frames[]?; .function == \"$3\")}" vmagent run --
}

free_port() { python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'; }

# serve LABEL PROTOCOL KEYS FILTER COMMAND...    PORT in the command is replaced; 0 keys means ever new ones
serve() {
    local label=$1 protocol=$2 keys=$3 filter=$4 port server
    shift 4
    port=$(free_port)
    begin "${@//PORT/$port}"
    server=$pid
    begin python3 "$BENCH/workloads/server_load.py" "$protocol" "$port" "$keys" $((LOOK * 3))
    wait_for "$case.log" '^loaded'
    judge "$label" "$server" "$filter"
}

serve_nginx() {
    mkdir "$case"
    cat >"$case/nginx.conf" <<END
daemon off; worker_processes 2; pid $SCRATCH/$case/pid; error_log stderr;
events {}
http { access_log off; client_body_temp_path $SCRATCH/$case; proxy_temp_path $SCRATCH/$case;
       fastcgi_temp_path $SCRATCH/$case; uwsgi_temp_path $SCRATCH/$case; scgi_temp_path $SCRATCH/$case;
       server { listen 127.0.0.1:PORT; location / { return 200 ok; } } }
END
    # shellcheck disable=SC2016 # the inner shell expands these
    serve 'nginx under load' http 0 "$NO_ALARM" sh -c 'sed -i "s/P[O]RT/$1/" "$2" && exec /usr/sbin/nginx -e stderr -c "$2"' \
        sh PORT "$SCRATCH/$case/nginx.conf"
}

# browse LABEL PAGE FILTER
browse() {
    local sandbox=()
    if [ "$(id -u)" = 0 ]; then sandbox=(--no-sandbox); fi
    begin chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
        --disable-component-update --disable-sync "${sandbox[@]}" --user-data-dir="$SCRATCH/$case" \
        --remote-debugging-port=0 "$2"
    wait_for "$case.log" 'DevTools listening'
    sleep 10 # its helpers start
    judge "$1" "$pid" "$3"
}

both held "$IS_EXPLAINED"' and .cause == "held"' keep_record
both lost "$IS_EXPLAINED"' and .cause == "lost"' lose_record
both slabs "$IS_EXPLAINED"' and .cause == "held" and (.frames or .size >= 1048576)' keep_slab
both holes "$IS_EXPLAINED"' and .cause == "fragmentation"'
both mappings "$IS_EXPLAINED"' and .cause == "mapping" and (.summary | test("touched") | not)' map_buffer
both pool "$IS_EXPLAINED"' and .cause == "mapping" and (.summary | test("touched"))' fill_pool
both table "$IS_EXPLAINED"' and .cause == "heap"' fill_table
both shared "$IS_EXPLAINED"' and .cause == "shared"'
both globals "$IS_EXPLAINED"' and .cause == "files"'
both threads "$IS_EXPLAINED"' and .cause == "threads"'
both copies "$IS_EXPLAINED"' and .cause == "copy_on_write"'
both helpers "$IS_EXPLAINED"' and .cause == "processes"'
both helper "$IS_EXPLAINED"' and .cause == "held" and .pid != $total.pid' keep_record
both hidden "$IS_EXPLAINED"' and .cause == "held"' keep_record
both memfds '.cause == "outside" and .steady'
for decoy in idle full-cache early-cache warm-up cycles; do both "$decoy" "$NO_ALARM"; done

redis=(redis-server --port PORT --bind 127.0.0.1 --save '')
memcached=(memcached -l 127.0.0.1 -p PORT -U 0 -u "$(id -un)" -m 1024)
try serve 'Redis, ever new keys' redis 0 "$IS_EXPLAINED"' and (.cause | IN("held", "heap"))' "${redis[@]}"
try serve 'Redis, ever new keys, recorded' redis 0 "$IS_EXPLAINED"' and .cause == "held" and .frames' vmagent run -- "${redis[@]}"
try serve 'Redis, the same keys' redis 5000 "$NO_ALARM" "${redis[@]}"
try serve 'memcached, ever new keys' memcached 0 "$IS_EXPLAINED"' and .cause == "held" and .size >= 1048576' "${memcached[@]}"
try serve 'memcached, the same keys' memcached 5000 "$NO_ALARM" "${memcached[@]}"
try serve_nginx
wait
try browse 'Chromium, a tab that leaks' "file://$BENCH/workloads/growing_page.html" \
    '($total.trend | IN("steady", "unsure")) and .cause == "runtime" and .role == "renderer"'
try browse 'Chromium, an empty tab' about:blank "$NO_ALARM"
wait

heading "What vmclient why says after $LOOK s"
cat case*.row
row 'share of the programs that it gets right (%)' "$(calc "100 * $(cat case*.row | grep -c ' right ') / $cases")" '>=' 90
