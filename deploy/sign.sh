#!/bin/sh
# Signs a static macOS build, and with --notarize has Apple notarise it as BUILD/vmsnap.zip.
# IDENTITY is a Developer ID Application certificate in the keychain, or - to sign ad hoc. PROFILE is a name given to
# `xcrun notarytool store-credentials`, so that no password appears on a command line.
# Usage: sign.sh [--from BUILD] [--notarize PROFILE] IDENTITY
set -eu
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=deploy/daemon-common.sh
. "$here/daemon-common.sh"

profile=
while [ $# -gt 1 ]; do
    case $1 in
    --from) build=$2 ;;
    --notarize) profile=$2 ;;
    *) usage "unknown argument $1" ;;
    esac
    shift 2
done
identity=${1:-} timestamp=--timestamp
case $identity in
'' | --*) usage 'no identity is given' ;;
-)
    [ -z "$profile" ] || usage 'Apple does not notarise an ad hoc signature'
    timestamp=--timestamp=none
    ;;
esac
[ "$system" = Darwin ] || fail 'signing needs macOS' 'run this on a Mac with the Command Line Tools'
require_build
require_only_apples_libraries "$build/bin/vmagent"
require_only_apples_libraries "$build/bin/vmclient"

for file in "$build"/lib/vmsnap/* "$build/bin/vmclient" "$build/bin/vmagent"; do
    case $file in
    */vmagent) set -- --entitlements "$here/entitlements/vmagent.plist" ;;
    */vmsnap-selftest) set -- --entitlements "$here/entitlements/inspectable.plist" ;;
    *) set -- ;;
    esac
    codesign --force --options runtime "$timestamp" --sign "$identity" ${1+"$@"} "$file" ||
        fail "cannot sign $file" "'security find-identity -v -p codesigning' lists the identities"
    codesign --verify --strict "$file"
done
echo "Signed the programs and libraries in $build"
[ -n "$profile" ] || exit 0

# A ticket cannot be stapled to a bare program, so Gatekeeper fetches it at the first start.
archive=$build/vmsnap.zip
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/vmsnap"
cp -R "$build/bin" "$build/lib" "$scratch/vmsnap"
rm -f "$archive"
ditto -c -k --keepParent "$scratch/vmsnap" "$scratch/vmsnap.zip"
# Its exit status does not tell a rejection.
xcrun notarytool submit "$scratch/vmsnap.zip" --keychain-profile "$profile" --wait | tee "$scratch/answer"
grep -q '^ *status: Accepted' "$scratch/answer" ||
    fail 'Apple did not accept it' "'xcrun notarytool log ID --keychain-profile $profile' says why"
mv "$scratch/vmsnap.zip" "$archive"
echo "Notarised $archive"
