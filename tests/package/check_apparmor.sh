#!/bin/bash
# Usage: check_apparmor.sh PACKAGE
# Has dpkg install and remove the package on a scratch root, and AppArmor's parser read the result.
# No profile is loaded into the kernel.
# shellcheck source=examples/demo/common.sh
. examples/demo/common.sh

package=$1
root=$scratch/root
profile=$root/etc/apparmor.d/mosquitto
local_rules=$root/etc/apparmor.d/local/mosquitto
PATH=$PATH:/usr/sbin:/sbin

scratch_dpkg() {
    dpkg --root="$root" --log=/dev/null --force-script-chrootless --force-depends --force-not-root \
        "$@" >>"$scratch/dpkg.log" 2>&1 || fail "dpkg $*"
}

# new_root [INCLUDE]: with a profile for the broker that ends in this line, or with none.
new_root() {
    rm -rf "$root"
    mkdir -p "$root"/var/lib/dpkg/{info,updates}
    touch "$root/var/lib/dpkg/status"
    (($#)) || return 0
    mkdir -p "${local_rules%/*}"
    printf '%s\n' 'include <tunables/global>' 'profile mosquitto /usr/sbin/mosquitto {' \
        'include <abstractions/base>' "$1" '}' >"$profile"
}

# The parser knows no other root, so it gets a copy of the local rules that names the scratch one.
compiled_rules() {
    mkdir -p "$scratch/include/local"
    sed "s|\"/usr/|\"$root/usr/|" "$local_rules" >"$scratch/include/local/mosquitto"
    apparmor_parser --config-file /dev/null --skip-kernel-load --skip-cache --quiet --debug \
        --Include "$scratch/include" "$profile" 2>>"$scratch/parser.log"
}

heading "AppArmor: an admin's own rules stay"
new_root 'include if exists <local/mosquitto>'
printf '# ours\n/srv/mqtt/acl r,' >"$local_rules"
scratch_dpkg --install "$package"
scratch_dpkg --install "$package"
[[ $(grep -c roomstate "$local_rules") == 1 ]] || fail "an upgrade does not leave exactly one line"
rules=$(compiled_rules) || fail "the profile does not compile"
for path in /srv/mqtt/acl /usr/lib/roomstate.so /var/lib/mosquitto/roomstate.db; do
    [[ $rules == *"($path"* ]] || fail "the profile has no rule for $path"
done
echo '/srv/mqtt/passwords r,' >>"$local_rules"
scratch_dpkg --remove roomstate
[[ $(<"$local_rules") == $'# ours\n/srv/mqtt/acl r,\n/srv/mqtt/passwords r,' ]] ||
    fail "removal did not leave exactly the admin's rules"
scratch_dpkg --purge roomstate

heading "AppArmor: a profile that requires its local rules still compiles after removal"
new_root 'include <local/mosquitto>'
scratch_dpkg --install "$package"
scratch_dpkg --purge roomstate
rules=$(compiled_rules) || fail "the profile does not compile"
[[ -f $local_rules && $rules != *roomstate* ]] || fail "the local rules are not there and empty"

heading "AppArmor: without a profile, removal leaves no file"
new_root
scratch_dpkg --install "$package"
grep -q roomstate "$local_rules" || fail "a profile that comes later would lack the rules"
scratch_dpkg --remove roomstate
[[ -z $(find "$root" -path "$root/var/lib/dpkg" -prune -o -type f -print) ]] || fail "files are left"
echo "All three passed."
