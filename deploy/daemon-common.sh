# What install-daemon.sh, uninstall-daemon.sh and sign.sh share. They set $here to this folder.
# shellcheck shell=sh disable=SC2034,SC2154

fail() {
    printf '%s: %s\nhint: %s\n' "${0##*/}" "$1" "$2" >&2
    exit "${3:-1}"
}
usage() { fail "$1" "$(sed -n 's/^# Usage: /usage: /p' "$0")" 2; }

root=${DESTDIR:-}
[ -z "$root" ] || root=$(cd "$root" && pwd -P) || fail "DESTDIR is no folder" 'create it first'
[ "$root" != / ] || root=
home=$root/opt/vmsnap
label=vmsnap.vmagent
system=$(uname -s)
if [ "$system" = Darwin ]; then
    manager=launchctl
    template=$here/launchd/$label.plist
    service_file=$root/Library/LaunchDaemons/$label.plist
    state=$root/var/db/vmsnap
    build=$here/../build/static
    build_command='make static'
else
    manager=systemctl
    template=$here/systemd/vmagent.service
    service_file=$root/etc/systemd/system/vmagent.service
    state=$root/var/lib/vmsnap
    build=$here/../build
    build_command='make'
fi
# Staging leaves this machine's services alone, unless SERVICE_MANAGER names a command for them.
[ -z "$root" ] || manager=${SERVICE_MANAGER:-}

require_root_and_manager() {
    [ -n "$root" ] || [ "$(id -u)" -eq 0 ] || fail 'this needs root' 'run it with sudo'
    [ -z "$manager" ] || command -v "$manager" >/dev/null ||
        fail "there is no $manager here" "have your own service manager run 'vmagent serve' as root"
}

require_build() {
    if [ ! -x "$build/bin/vmagent" ] || [ ! -d "$build/lib/vmsnap" ]; then
        fail "$build has no bin/vmagent and lib/vmsnap" "run '$build_command' first, or give --from"
    fi
}

# Apple's libraries are on the sealed system volume. Any other may be replaced, and the hardened runtime refuses it.
require_only_apples_libraries() {
    listing=$(otool -L "$1") || fail "cannot list the libraries of $1" "run 'xcode-select --install'"
    foreign=$(printf '%s\n' "$listing" | sed -n 's/^[[:space:]]\{1,\}\(.*\) (compatibility version.*/\1/p' |
        awk '!/^\/(usr\/lib|System\/Library)\// || /\/\.\.\// { print; exit }')
    [ -z "$foreign" ] ||
        fail "${1##*/} loads $foreign, which is not Apple's and which an ordinary user may be able to replace" \
            "build it with 'make static'"
}

stop_daemon() {
    [ -n "$manager" ] || return 0
    if [ "$system" != Darwin ]; then
        [ ! -e "$service_file" ] || "$manager" disable --now vmagent.service
        return
    fi
    # bootout returns before the job is gone, and until then it cannot be loaded again.
    "$manager" bootout "system/$label" 2>/dev/null || true
    waited=0
    while "$manager" print "system/$label" >/dev/null 2>&1; do
        [ "$waited" -lt 30 ] || fail 'the daemon does not stop' "see 'launchctl print system/$label'"
        sleep 1
        waited=$((waited + 1))
    done
}
