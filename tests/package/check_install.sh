#!/bin/bash
# Runs `make install` and `make uninstall` into a scratch folder.
# shellcheck source=examples/demo/common.sh
. examples/demo/common.sh

stage="$scratch/staging area"
plugin=/opt/mqtt/lib/roomstate.so

heading "make install and make uninstall"
make --silent install DESTDIR="$stage" PREFIX=/opt/mqtt | tee "$scratch/install.log"
logged install "$stage$plugin" || fail "it does not say where the plugin went"
nm --dynamic "$stage$plugin" | grep mosquitto_plugin_init >/dev/null || fail "no plugin at $plugin"
[[ $(grep -rh --include='*.conf*' --exclude-dir=docker '^plugin ' "$stage" | sort -u) == "plugin $plugin" ]] ||
    fail "the installed configs do not name $plugin"
grep -q "^$plugin " "$stage/opt/mqtt/share/roomstate/apparmor" || fail "no AppArmor rule for $plugin"
"$stage/opt/mqtt/bin/roomstate" --version || fail "the installed command does not run"
cmp docs/roomstate.1 "$stage/opt/mqtt/share/man/man1/roomstate.1"
diff -r examples/docker "$stage/opt/mqtt/share/doc/roomstate/examples/docker"

touch "$stage/opt/mqtt/lib/other.so"
make --silent uninstall DESTDIR="$stage" PREFIX=/opt/mqtt
[[ $(find "$stage" -type f -printf '%f') == other.so ]] ||
    fail "uninstall did not remove exactly what was installed"
echo "Both passed."
