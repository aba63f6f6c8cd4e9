#!/bin/bash
# Usage: check_deb.sh PACKAGE VERSION   Unpacks the package into a scratch folder and runs it.
# shellcheck source=examples/demo/common.sh
. examples/demo/common.sh

package=$1
version=$2
dpkg-deb --raw-extract "$package" "$scratch/root"
PLUGIN=$scratch/root/usr/lib/roomstate.so
command=$scratch/root/usr/bin/roomstate
docs=$scratch/root/usr/share/doc/roomstate

# has WHAT PATTERN < TEXT
has() {
    grep -E -- "$2" >/dev/null || fail "the package lacks $1"
}

heading "Contents"
for file in README.md mosquitto.conf.example docs/*.md examples/recipes/* examples/docker/*; do
    cmp "$file" "$docs/$file" || fail "$file is not in the package as it is here"
done
[[ $(ls "$scratch/root") == $'DEBIAN\nusr' ]] || fail "the package writes outside /usr"
[[ $(ls "$scratch/root/DEBIAN") == $'control\nmd5sums\npostinst\npostrm' ]] ||
    fail "the package has other scripts than those that check_apparmor.sh runs"
zcmp docs/roomstate.1 "$scratch/root/usr/share/man/man1/roomstate.1.gz" || fail "no man page"
[[ $("$command" --version) == *" $version" ]] || fail "the command does not say it is $version"
(cd "$scratch/root" && md5sum --quiet --check DEBIAN/md5sums)

heading "Version and dependencies"
[[ $(dpkg-deb --field "$package" Version) == "$version" ]] || fail "the version is not $version"
depends=$(dpkg-deb --field "$package" Depends)
echo "$depends"
has "a dependency on the broker" '\bmosquitto \(>= 2\.0\.11\)' <<<"$depends"
needed=$(objdump -p "$PLUGIN" "$command" | awk '$1 == "NEEDED" { print $2 }')
has "a link to SQLite" libsqlite3 <<<"$needed"
for library in $needed; do
    owners=$(dpkg-query --search "*-linux-*/$library" | cut -d : -f 1 | paste -s -d '|')
    has "a dependency for $library" "(^| )($owners)( |,|$)" <<<"$depends"
done

heading "Hardening"
elf=$(readelf --wide --program-headers --dynamic --dyn-syms "$PLUGIN")
has "read-only relocations" GNU_RELRO <<<"$elf"
has "immediate binding" BIND_NOW <<<"$elf"
has "a stack that cannot be executed" 'GNU_STACK.* RW  ' <<<"$elf"
has "the stack protector" __stack_chk_fail <<<"$elf"
has "fortified library calls" '__[a-z]+_chk@' <<<"$elf"
has "a position-independent command" 'Flags:.* NOW PIE' < <(readelf --dynamic "$command")

heading "lintian"
# The project has no licence yet, and the package does not invent one.
lintian --allow-root --fail-on error,warning --suppress-tags no-copyright-file "$package"

heading "The unpacked plugin, with the unpacked example config"
port=$(free_port)
start_broker broker "$port" <"$docs/mosquitto.conf.example"
mosquitto_pub -h 127.0.0.1 -p "$port" -q 1 -t room/1 -m '{"left":"ON"}'
mosquitto_pub -h 127.0.0.1 -p "$port" -q 1 -t room/1 -m '{"right":"ON"}'
wait_until "both updates are in a frame" retained_is "$port" room/1 '{"left":"ON","right":"ON"}'
wait_until "the plugin says it is $version" retained_is "$port" "\$SYS/roomstate/version" "$version"
echo "The package passed."
