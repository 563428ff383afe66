#!/usr/bin/env bash
# Makes docs/images/tui.png: four views of a real redis-server under load. It runs on Debian or Ubuntu, after `make`.
root=$(cd "$(dirname "$0")/../.." && pwd)
"$root/deploy/install-deps.sh" pictures || exit
BUILD=${BUILD:-$root/build}
# shellcheck source=tests/bench/common.sh
. "$root/tests/bench/common.sh"
export LC_ALL=C.UTF-8

terminal() { tmux -u -S tmux.sock "$@"; }
load() { redis-benchmark -s redis.sock -q -c 4 -P 8 -r 1000000 "$@" >/dev/null; }
# press 'KEYS' TEXT    waits until the screen shows the text
press() {
    # shellcheck disable=SC2086 # a list of keys
    terminal send-keys -- $1
    for _ in $(seq 300); do
        sleep 0.3
        if terminal capture-pane -p | grep -qF "$2"; then return; fi
    done
    echo "the screen never showed \"$2\"" >&2
    return 1
}
save() { terminal capture-pane -e -N -p >"$1.screen"; }

vmagent run -- redis-server --port 0 --unixsocket redis.sock --save '' --loglevel verbose >redis.log &
redis=$!
end_at_exit $redis
wait_for redis.log 'ready to accept'
vmclient watch $redis --name redis --every 250ms --blocks --pages >/dev/null &
watch=$!
end_at_exit $watch
for round in 1 2 3 4 5 6; do
    load -n 6000 -d 200 -t set
    load -n 9000 zadd "board:$round" __rand_int__ player:__rand_int__
    load -n 9000 hset "user:$round" field:__rand_int__ "$(printf '%080d' 0)"
    load -n 5000 lpush "queue:$round" "$(printf '%0400d' 0)"
    load -n 9000 sadd "seen:$round" member:__rand_int__
    load -n 9000 xadd "log:$round" '*' event "$(printf '%0100d' 0)"
    if [ $((round % 2)) = 0 ] && [ $round != 6 ]; then
        redis-cli -s redis.sock del "board:$round" "user:$round" "queue:$round" "queue:$((round - 1))" "log:$round" >/dev/null
    fi
done
kill $watch
wait $watch || true

tmux -D -u -S tmux.sock -f /dev/null </dev/null &
end_at_exit $!
until terminal -N set -g status off 2>/dev/null; do sleep 0.1; done
terminal new-session -d -x 120 -y 38 'COLORTERM=truecolor vmclient tui redis'
press 2 'Largest by function'
press 'PPage PPage PPage PPage PPage PPage b > PPage' 'vs @'
save 1
press '> 6' 'By category'
press 'c +' 'zoom ×2'
save 4
press 'b b 3' 'regions'
press 'c 7' 'from @'
save 3
press '4 End Up Up Up' 'callers first'
save 2
terminal send-keys q
/usr/bin/python3 "$root/deploy/pictures/terminal_to_png.py" "$root/docs/images/tui.png" [1-4].screen
