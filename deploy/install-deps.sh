#!/bin/sh
# Installs the packages that vmsnap needs and this machine lacks, with apt, dnf or Homebrew.
# Usage: install-deps.sh [PURPOSE]...     each includes `build`, which is the default
#   build, test, lint, bench for those targets of the Makefile
#   pprof                Go, without which the tests that run `go tool pprof` skip
#   servers              on Debian, sshd and Prometheus, for the tests that skip without them; their services stay off
#   extras               on Debian, tcmalloc, tbbmalloc and bubblewrap, for the tests that skip without them
#   browser              on Debian, for `make test-report`
#   pictures             on Debian, for the scripts in deploy/pictures
#   deb                  on Debian, for `make deb` and `make test-install`
#   checks               on Debian, for `make fuzz`, `make coverage` and `make test-threads`
#   distros              on Debian, for `make test-distros`
#   musl                 on Debian, for `make cross-musl`
#   vm-arm64, vm-amd64   on Debian, for `make test-arm64` and `make test-amd64`
#   static               on macOS, for `make static`
#   zig                  on Linux, clang and Apple's headers, for the tests of Mach-O files and of the macOS back end
#   cross, mbedtls4      on Linux, for `make cross-darwin` and `make test-mbedtls4`
# The last three also fill $TOOLCHAIN (~/.cache/vmsnap/toolchain), and need micromamba.
set -eu

apt_packages() {
    case $1 in
    build)
        echo gcc libc6-dev make pkg-config protobuf-compiler protobuf-c-compiler libprotobuf-c-dev libnng-dev \
            libmbedtls-dev libzstd-dev libsqlite3-dev libjansson-dev zlib1g-dev libdw-dev libelf-dev libiberty-dev \
            libncurses-dev
        ;;
    # mimalloc's library has another package in each release, on which its -dev package depends.
    test)
        echo check curl g++ tmux libjemalloc2 libmimalloc-dev git python3 nodejs redis-tools clang lld llvm zsh fish \
            mandoc sqlite3 valgrind procps
        ;;
    pprof) echo golang-go ;;
    lint) echo check g++ clang-format clang-tidy shellcheck ;;
    bench) echo curl time jq perl heaptrack valgrind sqlite3 python3 redis-server libjemalloc2 memcached nginx-light chromium ;;
    servers) echo openssh-server openssh-client iproute2 prometheus memcached nginx-light ;;
    extras) echo libtcmalloc-minimal4 libtbbmalloc2 bubblewrap ;;
    pictures) echo tmux redis-server python3-pil fonts-dejavu-core fonts-inter ;;
    # Debian's npm is hundreds of packages, so one from elsewhere will do.
    browser) echo chromium valgrind "$(command -v npm >/dev/null || echo npm)" ;;
    deb) echo dpkg-dev git man-db lintian ;;
    distros) echo debootstrap debian-archive-keyring ;;
    vm-*)
        echo mmdebstrap debian-archive-keyring kmod cpio xz-utils e2fsprogs
        case $1-$(dpkg --print-architecture) in
        vm-arm64-arm64) echo qemu-system-arm g++ ;;
        vm-arm64-*) echo qemu-system-arm g++-aarch64-linux-gnu ;;
        vm-amd64-amd64) echo qemu-system-x86 g++ ;;
        vm-amd64-*) echo qemu-system-x86 g++-x86-64-linux-gnu ;;
        esac
        ;;
    checks) echo check clang libclang-rt-dev lld llvm python3 ;;
    musl) echo musl-tools ;;
    zig) echo clang lld llvm ;;
    cross) echo check clang lld llvm clang-tidy cmake dpkg-dev ;;
    mbedtls4) echo check cmake dpkg-dev ;;
    esac
}

dnf_packages() {
    case $1 in
    build)
        echo gcc glibc-devel make pkgconf-pkg-config protobuf-compiler protobuf-c-compiler protobuf-c-devel nng-devel \
            mbedtls-devel libzstd-devel sqlite-devel jansson-devel zlib-devel elfutils-devel elfutils-libelf-devel \
            binutils-devel ncurses-devel findutils
        ;;
    test)
        echo check-devel curl gcc-c++ glibc-static tmux jemalloc mimalloc-devel git python3 nodejs clang lld llvm zsh \
            fish mandoc sqlite valgrind procps-ng util-linux libasan libtsan
        ;;
    pprof) echo golang ;;
    lint) echo check-devel gcc-c++ clang-tools-extra ShellCheck ;;
    esac
}

brew_packages() {
    case $1 in
    build) echo pkgconf protobuf-c nng mbedtls zstd jansson ;;
    test) echo check fish tmux ;;
    lint) echo check clang-format llvm shellcheck ;;
    pprof) echo go ;;
    static) echo cmake ;;
    esac
}

apt_has() { [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]; }
# Some of those names are only provided by a package, as zlib-devel is.
dnf_has() { rpm --query --quiet --whatprovides "$1"; }
brew_has() { [ -e "$brew_prefix/opt/$1" ]; }

# Usage: find_way_to_root PACKAGE...     sets as_root
find_way_to_root() {
    as_root=
    [ "$(id -u)" -ne 0 ] || return 0
    command -v sudo >/dev/null || { echo "Run this as root: $manager install $*" >&2; exit 1; }
    echo "$manager needs root, so sudo may ask for your password."
    as_root=sudo
}

apt_install() {
    find_way_to_root "$@"
    $as_root apt-get update -qq
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
    [ -d /run/systemd/system ] || return 0
    # Debian starts a server that it installs, most on every interface. The tests start their own, on loopback.
    for installed in "$@"; do
        case $installed in
        openssh-server) $as_root systemctl disable --now ssh.service ssh.socket ;;
        memcached) $as_root systemctl disable --now memcached.service ;;
        nginx-light) $as_root systemctl disable --now nginx.service ;;
        prometheus) $as_root systemctl disable --now prometheus.service ;;
        redis-server) $as_root systemctl disable --now redis-server.service ;;
        esac
    done
}

dnf_install() {
    find_way_to_root "$@"
    $as_root dnf install -y -q --setopt=install_weak_deps=False "$@"
}

brew_install() { brew install "$@"; }

if [ "$(uname -s)" = Darwin ]; then
    command -v brew >/dev/null || { echo 'Install Homebrew first: https://brew.sh' >&2; exit 1; }
    manager=brew
    brew_prefix=$(brew --prefix)
elif command -v apt-get >/dev/null; then
    manager=apt
elif command -v dnf >/dev/null; then
    manager=dnf
else
    echo "There is no apt or dnf here, so nothing is installed. The build needs the equivalents of: $(apt_packages build)"
    exit 0
fi

missing=
for purpose in build "$@"; do
    packages=$("${manager}_packages" "$purpose")
    [ -n "$packages" ] || { echo "\"$purpose\" is no purpose on this system; the top of $0 lists them." >&2; exit 2; }
    for package in $packages; do
        case "$missing " in *" $package "*) continue ;; esac
        "${manager}_has" "$package" || missing="$missing $package"
    done
done

if [ -n "$missing" ]; then
    echo "Installing with $manager:$missing"
    # shellcheck disable=SC2086 # a list of words
    "${manager}_install" $missing
fi

for purpose in "$@"; do
    case $purpose in
    zig | cross | mbedtls4)
        MAKEFLAGS='' make -s -j"$(getconf _NPROCESSORS_ONLN)" -f "$(dirname "$0")/toolchain.mk" \
            TOOLCHAIN="${TOOLCHAIN:-$HOME/.cache/vmsnap/toolchain}" "$purpose"
        ;;
    esac
done
