#!/bin/sh
# What systemd does for the Buildkite agent's unit, with the example's drop-in: it signals only the agent, and waits without limit.
root=$SCALE_IN_LEASE_ROOT
case "$*" in
  'start --no-block buildkite-agent' | 'enable --now --no-block buildkite-agent')
    before=$(sed -n 's/^ExecStartPre=//p' "$root/etc/systemd/system/buildkite-agent.service.d/leases.conf")
    setsid sh -c "$before && exec buildkite-agent start" </dev/null >>"$root/buildkite.log" 2>&1 &
    echo $! >"$root/buildkite.pid"
    ;;
  'stop buildkite-agent')
    read -r pid <"$root/buildkite.pid"
    kill -TERM "$pid"
    # A zombie has no executable.
    while [ -e "/proc/$pid/exe" ]; do sleep 0.2; done
    ;;
esac
