#!/bin/sh
# Installs or upgrades vmagent as a root daemon in /opt/vmsnap, under launchd or systemd. Keys and snapshots stay.
# It refuses a daemon that an ordinary user could change. With DESTDIR set, it stages the files in that folder.
# Usage: install-daemon.sh [--from BUILD] [--listen HOST:PORT] [--quota SIZE]
set -eu
umask 022
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=deploy/daemon-common.sh
. "$here/daemon-common.sh"

unit_options='' plist_options=''
while [ $# -gt 0 ]; do
    case $1 in
    --from | --listen | --quota) [ $# -gt 1 ] || usage "$1 needs a value" ;;
    *) usage "unknown argument $1" ;;
    esac
    if [ "$1" = --from ]; then
        build=$2
    else
        case $2 in '' | *[!]A-Za-z0-9.:_[-]*) usage "\"$2\" is no value for $1" ;; esac
        unit_options="$unit_options $1=$2"
        plist_options="$plist_options<string>$1=$2</string>"
    fi
    shift 2
done

# Prints the part of a path, or of where its links lead, that someone other than root can write.
writable_part() (
    path=$1
    while [ "$path" != / ] && [ "$path" != "$root" ]; do
        if [ -L "$path" ]; then
            target=$(readlink "$path")
            case $target in /*) ;; *) target=$(dirname "$path")/$target ;; esac
            [ -e "$path" ] || { echo "$path"; return; }
            writable_part "$target"
        elif [ -e "$path" ]; then
            find "$path" -prune \( -perm -020 -o -perm -002 -o ! -user 0 ! -user "$(id -u)" \)
        fi
        path=$(dirname "$path")
    done
)

# Usage: require_root_only PATH WHAT HINT
require_root_only() {
    case $1 in /*) part=$(writable_part "$1" | sed -n 1p) ;; *) part=$1 ;; esac
    [ -z "$part" ] || fail "an ordinary user could replace $2, by writing to $part" "$3"
}

require_root_only_libraries() {
    relink="link it against the system's libraries, with no run path"
    listing=$(env -u LD_LIBRARY_PATH -u LD_PRELOAD ldd "$1") ||
        fail "cannot list the libraries of vmagent" "build it on this machine with 'make'"
    dynamic=$(LC_ALL=C readelf -d "$1") || fail 'cannot read the run path of vmagent' 'install binutils'
    case $listing in *'not found'*) fail 'vmagent needs a library that is not installed' "$relink" ;; esac
    libraries=$(printf '%s\n' "$listing" | sed -n 's/^[[:space:]]*\(.* => \)\{0,1\}\(.*\/.*\) (0x[0-9a-f]*)$/\2/p')
    # A folder that is searched first is as good as the library. An empty entry means the working folder.
    folders=$(printf '%s\n' "$dynamic" | sed -n 's/.*(R[UN]*PATH).*\[\(.*\)\]$/\1/p' | tr : '\n' | sed 's/^$/./')
    printf '%s\n' "$libraries" "$folders" | while IFS= read -r loaded; do
        [ -z "$loaded" ] || require_root_only "$loaded" "what the daemon loads from $loaded" "$relink"
    done
}

start_daemon() {
    [ -n "$manager" ] || return 0
    if [ "$system" = Darwin ]; then
        "$manager" enable "system/$label" && "$manager" bootstrap system "$service_file"
    else
        "$manager" daemon-reload && "$manager" enable --now vmagent.service
    fi
}

require_root_and_manager
require_build
mend='give that to root, and let nobody else write to it'
require_root_only "$home" 'the daemon' "$mend"
require_root_only "$service_file" "the daemon's service file" "$mend"
require_root_only "$state" 'the list of allowed clients' "$mend"

# The copy is what gets checked, since the original can still change. The old daemon runs until it has passed.
fresh=$home.new
trap 'rm -rf "$fresh"' EXIT
rm -rf "$fresh"
mkdir -p "$fresh/bin" "$fresh/lib/vmsnap" "$(dirname "$service_file")" "$(dirname "$state")"
install -m 755 "$build/bin/vmagent" "$fresh/bin"
install -m 755 "$build"/lib/vmsnap/* "$fresh/lib/vmsnap"
if [ "$system" = Darwin ]; then
    require_only_apples_libraries "$fresh/bin/vmagent"
else
    require_root_only_libraries "$fresh/bin/vmagent"
fi
# A daemon with a bad option would be restarted for ever. It reads its options first, and then stops at this state folder.
status=0
# shellcheck disable=SC2086 # a list of words
complaint=$(set -f && "$fresh/bin/vmagent" serve $unit_options --config /dev/null --state /dev/null/state 2>&1) || status=$?
[ "$status" -ne 2 ] || { printf '%s\n' "$complaint" >&2; exit 2; }
[ -d "$state" ] || mkdir -m 700 "$state"
key=$("$fresh/bin/vmagent" key --state "$state") || fail 'the new vmagent does not run' 'see its message above'

stop_daemon
rm -rf "$home"
mv "$fresh" "$home"
sed -e "s|^ExecStart=.*|&$unit_options|" -e "s|<string>serve</string>|&$plist_options|" "$template" >"$service_file"
start_daemon || fail 'the daemon is installed, but did not start' "see the message above, and check $service_file"

cat <<TEXT
Installed $home/bin/vmagent, with the key $key
  Admit a client:  sudo $home/bin/vmagent allow FINGERPRINT --name WHO
  Check it:        sudo $home/bin/vmagent doctor
TEXT
