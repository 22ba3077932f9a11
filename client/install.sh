#!/bin/sh
# Installs the script and starts the agent. It runs as root, under `set -e`, once installCommands() has written the
# agent's settings.
umask 022
root=${SCALE_IN_LEASE_ROOT-}
script=$root/usr/local/bin/scale-in-lease
units=$root/etc/systemd/system
mkdir -p "${script%/*}" "$units/multi-user.target.wants"

# A shell that is running the old script goes on reading the old file.
cat >"$script.new" <<'END'
@SCRIPT@
END
chmod 755 "$script.new"
mv -f "$script.new" "$script"

# With no default dependencies, a shutdown does not stop the agent until every worker has stopped. KillMode=process lets
# a stop command outlive a restart of the agent. A RuntimeDirectory would delete the leases at one.
cat >"$units/scale-in-lease.service" <<END
[Unit]
Description=Work lease agent
DefaultDependencies=no
After=basic.target network.target
[Service]
User=root
EnvironmentFile=-$root/etc/default/scale-in-lease
ExecStart=$script agent
Restart=always
RestartSec=3
KillMode=process
[Install]
WantedBy=multi-user.target
END
ln -sf ../scale-in-lease.service "$units/multi-user.target.wants/"

[ -z "$root" ] || exit 0
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload
  # Early in a boot, waiting for the unit would wait for a target that waits for this script.
  systemctl restart --no-block scale-in-lease
else
  setsid sh -c "while true; do $script agent; sleep 3; done" </dev/null >>/var/log/scale-in-lease 2>&1 &
fi
