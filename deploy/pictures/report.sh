#!/usr/bin/env bash
# Makes docs/images/report.png: four views of a real redis-server under load. It runs on Debian, after `make`.
root=$(cd "$(dirname "$0")/../.." && pwd)
"$root/deploy/install-deps.sh" pictures && make -s -C "$root" report-tools || exit
BUILD=${BUILD:-$root/build}
# shellcheck source=tests/bench/common.sh
. "$root/tests/bench/common.sh"

load() { redis-benchmark -s redis.sock -q -c 4 -P 8 -r 1000000 "$@" >/dev/null; }
text() { printf "%0$1d" 0; }

vmagent run -- redis-server --port 0 --unixsocket redis.sock --save '' --loglevel verbose >redis.log &
redis=$!
end_at_exit $redis
wait_for redis.log 'ready to accept'
vmclient watch $redis --name redis --every 250ms --blocks --pages >/dev/null &
watch=$!
end_at_exit $watch
for round in 1 2 3 4 5 6 7 8; do
    load -n 3000 -d 400 -t set
    load -n 5000 zadd "board:$round" __rand_int__ player:__rand_int__
    load -n 5000 hset "user:$round" field:__rand_int__ "$(text 200)"
    load -n 4000 lpush "queue:$round" "$(text 500)"
    load -n 5000 sadd "seen:$round" member:__rand_int__
    load -n 6000 xadd "log:$round" '*' event "$(text 160)"
    if [ $((round % 3)) = 0 ]; then
        redis-cli -s redis.sock del "user:$round" "log:$round" "queue:$round" "queue:$((round - 1))" \
            "queue:$((round - 2))" >/dev/null
    fi
    sleep 0.3
done
kill $watch
wait $watch || true
kill $redis

vmclient report redis -o redis.html
node "$root/tests/report/picture.js" redis.html "$root/docs/images/report.png"
