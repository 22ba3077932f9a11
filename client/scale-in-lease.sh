#!/bin/sh
# Work leases on an instance: the agent, which alone talks to AWS, and the commands that jobs use. A lease is a file.
#
# A job makes its lease and then reads the gate. The agent closes the gate and then reads the leases.
# So one of them always sees the other. docs/leases.md gives the protocol.
#
# User data holds this file without its comments and indentation. Any other change replaces the instances of the groups
# that install it, so a test pins the text. test/leases/race/agent.ts follows the agent step by step: change the two
# together.

# Not called at the top level of `run`, whose command must get the environment as it was.
setup() {
  set +aefu
  root=$SCALE_IN_LEASE_ROOT
  dir=$root/run/scale-in-lease
  # What must outlast a reboot.
  kept=$root/var/lib/scale-in-lease
  namespace=$(readlink /proc/self/ns/pid)
  made=''
}

say() {
  printf 'scale-in-lease: %s\n' "$*" >&2
}

die() {
  say "$2"
  exit "$1"
}

# ---- Processes

# Sets $born to the start time of process $1, or to 00 if /proc does not show it. Fails if the process has ended.
started() {
  born=00
  if ! read -r stat 2>/dev/null <"/proc/$1/stat"; then
    [ -e "/proc/$1" ] || kill -0 "$1" 2>/dev/null
    return
  fi
  set -f
  # shellcheck disable=SC2086
  set -- ${stat##*\)}
  set +f
  born=${20:-00}
  # A zombie has ended, unless other threads of it still run.
  [ "$1${18}" != Z1 ]
}

# Whether $1 has the form PID-STARTTIME.
is_process() {
  case $1 in
    [!1-9]* | *[!0-9-]* | *-*-* | *-) return 1 ;;
    *-*) return 0 ;;
  esac
  return 1
}

# Whether the process PID-STARTTIME still runs. In doubt, it does.
lives() {
  is_process "$1" && started "${1%-*}" || return
  [ "$born" = "${1#*-}" ] || [ "$born" = 00 ] || [ "${1#*-}" = 00 ]
}

# ---- The commands of jobs

usage() {
  echo 'usage: scale-in-lease run -- COMMAND... | acquire NAME (--pid PID | --ttl SECONDS) | release NAME | status | wait | agent'
  echo 'exit status: 75 this instance takes no new work, 69 nothing would protect a job, 64 wrong usage'
}

misuse() {
  say "$1"
  usage >&2
  exit 64
}

# Sets $name to the lease's name in the folder, where % stands for /.
check_name() {
  export LC_ALL=C
  name=$1
  case $1 in
    '' | -* | *[!A-Za-z0-9._:/@+=-]*) misuse "the name '$1' must be letters, digits and . _ : / @ + = - and not start with -" ;;
    */*) name=$(printf %s "$1" | tr / %) ;;
  esac
  [ ${#1} -le 128 ] || misuse 'the name must be at most 128 characters'
}

# A leading zero would make it octal.
check_number() {
  case $2 in
    '' | 0* | *[!0-9]* | ????????*) ;;
    *) [ "$2" -gt "$3" ] || return 0 ;;
  esac
  misuse "$1 is '$2', but must be a whole number from 1 to $3"
}

# Sets $state, $until and $now, and what the agent tells of the instance. Fails if the gate is missing or stale.
# Given 1 as the time, it saves a call of `date` and takes a stale gate too.
read_gate() {
  read -r state until 2>/dev/null <"$dir/gate" && now=${1:-$(date +%s)} && [ "$until" -ge "$now" ] || return
  read -r id cordon target agent_namespace 2>/dev/null <"$dir/instance" || true
}

# A job that does not start leaves no lease behind.
refuse() {
  [ -z "$made" ] || rm -f "$made"
  die "$@"
}

await_gate() {
  waited=0
  until read_gate; do
    if [ $((waited += 1)) -gt 20 ]; then
      error=$(tr -d '\n' 2>/dev/null <"$dir/error")
      refuse 69 "nothing would protect a job: ${error:-the agent is not running}"
    fi
    sleep 1
  done
}

admit() {
  await_gate
  case $state$target in
    open* | draining*) ;;
    *Warmed:*) refuse 75 "this instance is in or bound for a warm pool ($target) and takes no new work" ;;
    *) refuse 75 'this instance is draining and takes no new work' ;;
  esac
}

# Makes the file $1 a lease that ends at time $2.
stamp() {
  new=$(mktemp "${1%/*}/XXXXXX") && touch -h -d "@$2" "$new" && mv -f "$new" "$1"
}

# Renews the lease in file $2 while process $1 lives.
renew() {
  process=$1 lease=$2
  # A signal for the whole process group is meant for the job, which may take long to wind down.
  trap '' HUP INT QUIT TERM USR1 USR2 ALRM PIPE TSTP TTOU
  exec >/dev/null 2>&1 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&-
  # A shell exits when it cannot fork. Starting afresh in the same process takes no fork.
  trap 'exec sh "$0" _renew "$process" "$lease"' EXIT
  turn=0
  while lives "$process"; do
    # With -c, a lease that was released by name does not come back.
    [ $((turn % 5)) != 0 ] || touch -c -h -d "@$(($(date +%s) + 90))" "$lease"
    turn=$((turn + 1))
    sleep 1
  done
  exec rm -f "$lease"
}

# Takes a lease named $1 for process $2. The first look at the gate only spares a closed instance the leases of refused
# jobs.
hold() {
  started "$2" || die 64 "there is no process $2"
  process=$2-$born
  read_gate 1 && [ "$state" = open ] || admit
  if [ "$namespace" = "${agent_namespace-$namespace}" ]; then
    lease=$dir/leases/$1#$process
    # With -C, a link that someone has put in the lease's place is not followed.
    set -C
    [ -e "$lease" ] || { made=$lease && true >"$lease"; }
  else
    # The agent cannot see this process, so the lease is a time.
    lease=$dir/leases/$1#$process.$namespace
    [ -e "$lease" ] || made=$lease
    stamp "$lease" $(($(date +%s) + 90))
  fi || refuse 69 "cannot write to $dir/leases"
  admit
  is_process "${lease##*#}" || { renew "$process" "$lease" & }
}

# Takes or renews the lease named $1 for $2 seconds. A renewal passes a closed gate, provided that the lease never
# lapsed.
hold_for() {
  lease=$dir/leases/$1#ttl
  ends=$(stat -c %Y "$lease" 2>/dev/null) || ends=0
  now=$(date +%s)
  [ "$ends" -gt "$now" ] || admit
  end=$((now + $2))
  stamp "$lease" "$end" || die 69 "cannot write to $dir/leases"
  if [ "$ends" -le "$(date +%s)" ]; then
    made=$lease
    admit
  fi
  # A container has no such folder, and does not outlast a reboot itself.
  [ ! -d "$kept/leases" ] || stamp "$kept/leases/$1#ttl" "$end"
  [ -n "$made" ] || await_gate
}

list_leases() {
  for lease in "$dir"/leases/*#* "$dir"/leases/.*#* "$dir"/command/*Command#*; do
    name=${lease##*/}
    if is_process "${lease##*#}"; then
      # Where processes are hidden or numbered apart, go by the agent, which removes the leases of those that have
      # ended.
      if [ "$namespace" = "$agent_namespace" ] && [ -e /proc/1 ] || [ "$lease" != "$dir/leases/$name" ]; then
        lives "${lease##*#}" || continue
      fi
      end=$((until + 1))
    else
      end=$(stat -c %Y "$lease" 2>/dev/null) || continue
    fi
    if [ "$end" -gt "$now" ]; then what=lease; else what=lapsed; fi
    printf '%s %s %s\n' "$what" "${name%#ttl}" $((end > now ? end - now : now - end))
  done
}

status() {
  await_gate
  echo "instance $id"
  [ "$cordon" = yes ] || cordon=no
  echo "cordoned $cordon"
  list_leases | tr % / | sort -k 2
}

# ---- The agent

# Replaces the file $1 in one step.
publish() {
  printf '%s\n' "$2" >"$dir/new" && mv -f "$dir/new" "$dir/$1"
}

complain() {
  say "$1"
  publish error "$1"
}

# Whether $2 seconds have passed since time $1, or the clock has been set back.
due() {
  [ $((now - $1)) -ge "$2" ] || [ "$now" -lt "$1" ]
}

metadata() {
  curl -q -fs --noproxy '*' --max-time 2 -H "X-aws-ec2-metadata-token$header" "$@"
}

new_token() {
  header='-ttl-seconds: 21600'
  header=": $(metadata -X PUT "$url/api/token")"
}

# Only the instance's role may write its item, so root's own profile is left out. CLIs before 2.13 do not read the
# endpoint variables.
call() {
  endpoint=${1:-$AWS_ENDPOINT_URL}
  shift
  AWS_CONFIG_FILE=${AWS_CONFIG_FILE:-/dev/null} AWS_SHARED_CREDENTIALS_FILE=${AWS_SHARED_CREDENTIALS_FILE:-/dev/null} \
    AWS_PAGER='' AWS_RETRY_MODE=standard AWS_MAX_ATTEMPTS=2 \
    aws "$@" --region "$region" --cli-connect-timeout 5 --cli-read-timeout 5 \
    ${endpoint:+--endpoint-url "$endpoint"} 2>&1
}

# Sets $id, and $url if instance metadata can be read.
identify() {
  url=''
  if command -v curl >/dev/null && \
    { [ -n "$AWS_EC2_METADATA_SERVICE_ENDPOINT" ] || [ "$AWS_EC2_METADATA_DISABLED" != true ]; }; then
    url=${AWS_EC2_METADATA_SERVICE_ENDPOINT:-http://169.254.169.254}
    url=${url%/}/latest
    new_token
    id=$(metadata "$url/meta-data/instance-id") || id="no answer from instance metadata at $url"
  elif id=$(call "$AWS_ENDPOINT_URL_STS" sts get-caller-identity --query UserId --output text); then
    # The session of an instance's role is named after the instance.
    id=${id##*:}
  fi
  case $id in
    i-*) return ;;
  esac
  complain "cannot learn the instance id: $id"
  return 1
}

# Sets $answer to the target state and any Spot notice, and $target to the last target state that metadata gave.
read_metadata() {
  [ -n "$url" ] || return
  answer=$(metadata -w '|' "$url/meta-data/autoscaling/target-lifecycle-state" "$url/meta-data/spot/instance-action")
  case $answer in
    [A-Z]*) target=${answer%%|*} ;;
    *) new_token ;;
  esac
}

# Calls DynamoDB on the instance's item, and notes what the reply shows of it.
item() {
  asked=$now
  if reply=$(call "$AWS_ENDPOINT_URL_DYNAMODB" dynamodb "$@" \
    --table-name "$table" --key "{\"instance\":{\"S\":\"$prefix$id\"}}" --output json); then
    true >"$dir/error"
    note_item
    return 0
  fi
  case $reply in
    *ConditionalCheckFailed*) return 75 ;;
    *ResourceNotFound*) held=0 ;;
  esac
  complain "cannot reach the lease table $table: $reply"
  return 69
}

# Sets $cordon, and $listed to the value of the agent's lease in the item, if it is there.
note_item() {
  before=$cordon$listed
  listed=''
  case $reply in
    *'"lease:#agent":'*)
      listed=${reply#*\"lease:#agent\":*:*\"}
      listed=${listed%%\"*}
      ;;
    *) held=0 ;;
  esac
  case $reply in
    *'"closed":'*) cordon=yes held=0 ;;
    *'"cordon":'*) cordon=yes ;;
    *) cordon=no ;;
  esac
  # A lifted cordon or a lost item calls for the lease at once.
  [ "$held" != 0 ] || [ "$before" = "$cordon$listed" ] || wrote=0
}

# Takes an update, a condition, further attribute names, the value of :until, and further values.
update() {
  item update-item --return-values ALL_NEW --update-expression "$1" --condition-expression "$2" \
    --expression-attribute-names '{"#lease":"lease:#agent"'"$3}" \
    --expression-attribute-values '{":until":{"N":"'"$4\"}$5}"
}

# Takes or renews the agent's lease, with the hints. Under a cordon, that works only while the drain still waits for it.
take() {
  wrote=$now
  sent=''
  text=$(printf %.200s "${names#, }" | LC_ALL=C tr -c 'A-Za-z0-9._:@+=%, -' '?' | tr % /)
  update 'SET #lease = :until, expires = :expires, #format = if_not_exists(#format, :format), jobs = :jobs, #names = :names, idleSince = :idle' \
    'attribute_not_exists(cordon) OR (attribute_exists(#lease) AND attribute_not_exists(closed))' \
    ',"#format":"format","#names":"names"' $((now + 300)) \
    ',":expires":{"N":"'$((now + 259200))'"},":format":{"N":"1"},":jobs":{"N":"'"$count"'"},":names":{"S":"'"$text"'"},":idle":{"N":"'"$idle"'"}'
  case $? in
    0) held=$((now + 300)) sent=$hints wrote=$now ;;
    75) held=0 cordon=yes ;;
  esac
}

# The condition keeps a request that arrives late from removing a lease that has been taken again.
give_up() {
  held=0
  update 'REMOVE #lease' '#lease = :until AND attribute_exists(cordon)' '' "$listed" ''
}

# Reads the item, renews the lease, both or neither, as each is due.
ask_table() {
  # A cordon is likely only on an instance that is leaving. Any other learns of one from its next write.
  case $cordon/$target/$answer in
    yes/* | *Terminated* | *Warmed:* | *action*) ! due "$asked" 5 || item get-item --consistent-read ;;
  esac
  # A drain, or a warm pool, has no use for a new lease.
  case $listed/$cordon/$target in
    /yes/* | /*/Warmed:*) return ;;
  esac
  if due "$wrote" 60 || { [ "$hints" != "$sent" ] || [ "$held" = 0 ] && due "$wrote" 11; }; then take; fi
}

# The one file in $dir/command is named for the command that was started last, and its process. Sets $last and
# $running.
read_command() {
  for record in "$dir"/command/*; do last=${record##*/}; done
  running=''
  if lives "${last#*#}"; then running=yes; fi
  last=${last%#*}
}

# Only one rename of the record can succeed, so a command starts once however often the agent restarts.
start_command() {
  (
    trap - INT QUIT
    read -r pid _ </proc/self/stat
    started "$pid"
    # A note for the next boot. On a disk that has turned read-only, the drain goes on without it.
    true >"$kept/stopped"
    mv "$record" "$dir/command/$1#$pid-$born" && exec setsid sh "$root/etc/scale-in-lease/$1"
  ) &
}

# Starts the command that is owed: the stop under a cordon, and the resume once the gate is open after a stop.
run_commands() {
  [ -z "$running" ] || return
  case $state/$cordon/$last in
    */yes/stopCommand) ;;
    */yes/*) start_command stopCommand ;;
    open/no/stopCommand | open/no/rebooted) [ "$held" -le "$now" ] || start_command resumeCommand ;;
    */resumeCommand) mv "$record" "$dir/command/none#" && rm -f "$kept/stopped" ;;
  esac
}

# Sets $state once the gate is written. Until the table has first answered, the gate stays as an earlier agent left it.
write_gate() {
  until=$((now + 60))
  # Under a cordon, jobs are admitted until the stop command has returned, and only while the agent's lease holds.
  case $cordon/$target in
    yes/*) if [ "$last$running" != stopCommand ] && [ "$held" -gt "$now" ]; then gate=draining; else gate=closed; fi ;;
    */Warmed:*) gate=closed ;;
    no/*) gate=open ;;
    *) return ;;
  esac
  [ "$gate" = closed ] || [ "$until" -le "$held" ] || until=$held
  if [ "$gate" != "$state" ]; then
    say "the gate is $gate"
    idle=$now
  fi
  state=''
  publish instance "$id $cordon $target $namespace"
  publish gate "$gate $until" && state=$gate
}

tally() {
  [ $((count += 1)) -gt 3 ] || names="$names, ${1%#*}"
}

# Sets $count, $names, $idle and $hints. Anyone may write to this folder, so no file in it is opened, and no link is
# followed.
# shellcheck disable=SC3013 # dash, bash and BusyBox all have -nt and -ot.
read_leases() {
  cd "$dir/leases" || exit
  count=0 names=''
  [ -z "$running" ] || tally "$last"
  # The folder's own time shows a job that began and ended between two looks.
  if [ . -nt ../looked ]; then idle=$now; fi
  true >../looked
  set --
  for lease in *#* .*#*; do
    process=${lease##*#}
    if is_process "$process"; then
      # While the gate is open the count is only a hint, so past 20 a quick look will do.
      if [ "$state" = open ] && [ "$count" -gt 20 ] && [ -e "/proc/${process%-*}" ] || lives "$process"; then
        tally "$lease"
      elif [ $# -lt 500 ]; then
        set -- "$@" "./$lease"
      fi
    elif [ -L "$lease" ] || [ ! -e "$lease" ]; then
      continue
    elif ! [ "$lease" -ot ../looked ]; then
      tally "$lease"
    elif [ "$lease" -ot ../forget ] && [ $# -lt 500 ]; then
      set -- "$@" "./$lease"
    fi
  done
  if [ $# -gt 0 ]; then
    # A job may take a lapsed name again at any moment. So move the files aside, and put back any that turns out to be
    # live.
    mv -f "$@" ../ended/ 2>/dev/null
    find ../ended -mindepth 1 -maxdepth 1 -newer ../looked -exec mv -n {} ./ \; -o -exec rm -f {} + 2>/dev/null
    true >../looked
  fi
  # No program may start in a folder that others can write to.
  cd / || exit
  if [ "$count" = 0 ]; then hints=$idle; else hints=$count$names idle=$now; fi
}

# A lapsed lease stays for ten minutes, for `status` to show and for a holder that was held up to renew.
forget_lapsed() {
  forgot=$now
  touch -d "@$((now - 600))" "$dir/forget"
  find "$kept/leases" -maxdepth 1 -type f ! -newer "$dir/forget" -exec rm -f {} +
}

# Once in each boot, while only root can write to the folder of leases.
prepare() {
  mkdir -p "$dir/ended" "$dir/leases" "$dir/command" "$kept/leases" || exit
  for lease in "$kept"/leases/*#ttl "$kept"/leases/.*#ttl; do
    [ -L "$lease" ] || [ ! -f "$lease" ] || touch -r "$lease" "$dir/leases/${lease##*/}"
  done
  # The boot may have started the worker again, or may have cut a command short.
  last=none
  [ ! -e "$kept/stopped" ] || last=rebooted
  true >"$dir/command/$last#"
}

agent() {
  umask 022
  read -r table region prefix <"$root/etc/scale-in-lease/table" || exit
  if read -r process 2>/dev/null <"$dir/agent" && lives "$process"; then die 69 'the agent is running already'; fi
  [ -e "$dir/agent" ] || prepare
  started $$
  publish agent "$$-$born"
  chmod 777 "$dir/leases" "$kept/leases"
  # $held is when the agent's lease in the table ends, going by its own last write, or 0 if it cannot count on one.
  # $wrote, $asked and $forgot are when it last tried to renew, called the table, and removed lapsed leases.
  # $sent is the $hints that the table has.
  held=0 wrote=0 asked=0 forgot=0 cordon=unknown target=unknown
  unset listed answer state sent
  until identify; do sleep 2; done
  # Just after boot the target state may be late, and it may be a warm pool.
  read_metadata
  [ -z "$url" ] || [ "$target" != unknown ] || { sleep 3; read_metadata; }
  now=$(date +%s) || exit
  idle=$now
  read_command
  read_leases
  while true; do
    ask_table
    read_command
    write_gate
    read_leases
    run_commands
    # The lease goes once the gate is closed under a cordon, the stop command has returned, and no lease is live.
    [ "$state/$cordon/$last$running/$count" != closed/yes/stopCommand/0 ] || [ -z "$listed" ] || give_up
    ! due "$forgot" 60 || forget_lapsed
    sleep 2
    now=$(date +%s) || exit
    read_metadata
  done
}

case ${1-} in
  run)
    shift
    case ${1-} in
      --) shift ;;
      -*) misuse "run has no option $1" ;;
    esac
    [ $# -gt 0 ] || misuse 'run needs a command'
    (setup; hold run $$) </dev/null || exit
    # The command takes the place of this process, and so keeps its id, signals, terminal and exit status.
    exec "$@"
    ;;
  # Only `renew` itself calls this, when it may not fork.
  _renew) renew "$2" "$3" ;;
esac

exec </dev/null
setup
case $1$#$3 in
  acquire3--pid=* | acquire3--ttl=*) set -- "$1" "$2" "${3%%=*}" "${3#*=}" ;;
esac
case $1/$#/$3 in
  acquire/4/--pid) check_name "$2" && check_number --pid "$4" 4194304 && hold "$name" "$4" ;;
  acquire/4/--ttl) check_name "$2" && check_number --ttl "$4" 172800 && hold_for "$name" "$4" ;;
  acquire/*) misuse 'acquire needs a name, then either --pid or --ttl' ;;
  release/2/) check_name "$2" && rm -f "$kept/leases/$name#ttl" "$dir/leases/$name#"* ;;
  release/*) misuse 'release needs one name' ;;
  status/1/) status ;;
  wait/1/) until read_gate && [ "$state" = open ]; do sleep 1; done ;;
  agent/1/) agent ;;
  help/* | -h/* | --help/*) usage ;;
  *) misuse "'$*' is not a command" ;;
esac
