#!/bin/sh
# The lease client. WorkLeases fills in the three settings and puts the rest in user data without its comment lines and indentation.
# Any other change here replaces the instances of every group that installs it, so a test pins the text.
#
# The command takes the place of this process, which is the only way for a shell to pass on every signal, the terminal and the
# exit status unchanged. A watcher in the background renews the lease while that process lives, and releases it afterwards.

# All that sets a variable runs in a subshell, so that the command gets its environment as it was.
setup() {
  table='@TABLE@'
  region='@REGION@'
  prefix='@KEY_PREFIX@'
  export LC_ALL=C AWS_PAGER='' AWS_CLI_AUTO_PROMPT=off AWS_RETRY_MODE=standard AWS_MAX_ATTEMPTS=3
  set +eu -f
  command -v aws >/dev/null || die 69 'the AWS CLI (aws) is not on PATH'
  if command -v curl >/dev/null && { [ -n "$AWS_EC2_METADATA_SERVICE_ENDPOINT" ] || [ "$AWS_EC2_METADATA_DISABLED" != true ]; }; then
    url=${AWS_EC2_METADATA_SERVICE_ENDPOINT:-http://169.254.169.254}
    token=$(metadata api/token -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60')
    id=$(metadata meta-data/instance-id -H "X-aws-ec2-metadata-token: $token") || die 69 "cannot read the instance id from instance metadata at $url"
    # Jobs often carry credentials of their own, and only the instance's role may write its item.
    if [ "$AWS_EC2_METADATA_DISABLED" != true ] && metadata meta-data/iam/security-credentials/ -H "X-aws-ec2-metadata-token: $token" >/dev/null; then
      unset AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_PROFILE AWS_DEFAULT_PROFILE AWS_WEB_IDENTITY_TOKEN_FILE
      unset AWS_CONTAINER_CREDENTIALS_RELATIVE_URI AWS_CONTAINER_CREDENTIALS_FULL_URI
      export AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null AWS_METADATA_SERVICE_NUM_ATTEMPTS=3
    fi
  else
    url=''
    # The session of an instance's role is named after the instance.
    id=$(call "$AWS_ENDPOINT_URL_STS" sts get-caller-identity --query UserId --output text) || die 69 'cannot learn the instance id from STS'
    id=${id##*:}
  fi
  case $id in
    i-*[!0-9A-Za-z_-]*) ;;
    i-?*) return ;;
  esac
  die 69 "'$id' is not an instance id: this needs an EC2 instance and the credentials of its role"
}

say() {
  printf 'scale-in-lease: %s\n' "$*" >&2
}

die() {
  say "$2"
  exit "$1"
}

usage() {
  echo 'usage: scale-in-lease run -- COMMAND...'
  echo '       scale-in-lease acquire NAME (--pid PID | --ttl SECONDS)'
  echo '       scale-in-lease release NAME'
  echo '       scale-in-lease status'
  echo 'exit status: 75 the instance is draining or in a warm pool, 69 the lease table cannot be reached, 64 wrong usage'
}

misuse() {
  say "$1"
  usage >&2
  exit 64
}

# A name goes into JSON as it is, and '#' sets it apart from its holder.
check_name() {
  case $1 in
    '' | -* | *[!A-Za-z0-9._:/@+=-]*) misuse "the name '$1' must be letters, digits and . _ : / @ + = - and not start with -" ;;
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

metadata() {
  path=$1
  shift
  curl -q -fs --noproxy '*' --max-time 2 --retry 2 "$@" "${url%/}/latest/$path"
}

# CLIs before 2.13 do not read the endpoint variables themselves.
call() {
  endpoint=${1:-$AWS_ENDPOINT_URL}
  shift
  aws "$@" --region "$region" --cli-connect-timeout 5 --cli-read-timeout 5 ${endpoint:+--endpoint-url "$endpoint"}
}

# Sets $reply. Returns 75 if the condition failed, and 69 for any other error.
item() {
  reply=$(call "$AWS_ENDPOINT_URL_DYNAMODB" dynamodb "$@" --table-name "$table" --key "{\"instance\":{\"S\":\"$prefix$id\"}}" --output json 2>&1) && return
  case $reply in
    *ConditionalCheckFailed*) return 75 ;;
  esac
  reply=$(printf %s "$reply" | tr '\n' ' ')
  return 69
}

# The item in $reply, as a line 'NAME VALUE' for each attribute.
attributes() {
  printf %s "$reply" | tr -d ' \n"' | sed 's/:{[NS]:/ /g' | tr '{},' '[\n*]'
}

# Makes the lease last $1 seconds from now, on condition $2.
extend() {
  now=$(date +%s)
  item update-item --condition-expression "$2" \
    --update-expression 'SET #lease = :until, #expires = :expires, #format = if_not_exists(#format, :format)' \
    --expression-attribute-names "{\"#lease\":\"lease:$lease\",\"#expires\":\"expires\",\"#format\":\"format\"$3}" \
    --expression-attribute-values "{\":until\":{\"N\":\"$((now + $1))\"},\":expires\":{\"N\":\"$((now + 259200))\"},\":format\":{\"N\":\"1\"}}"
}

# Under a cordon, only a lease that the drain still waits for.
take() {
  extend "$1" 'attribute_not_exists(#cordon) OR (attribute_exists(#lease) AND attribute_not_exists(#closed))' ',"#cordon":"cordon","#closed":"closed"'
}

# Succeeds if the instance is in a warm pool or bound for one. A new instance gets there with no terminate hook, and so with no cordon.
# Metadata may give no state, which refuses nothing. Only in the first two minutes after boot is one likely to turn up.
warmed() {
  [ -n "$url" ] || return
  for pause in 1 1 1 ''; do
    state=$(metadata meta-data/autoscaling/target-lifecycle-state -H "X-aws-ec2-metadata-token: $token") && break
    { [ -n "$pause" ] && read -r up _ </proc/uptime && [ "${up%.*}" -lt 120 ]; } 2>/dev/null || return
    sleep "$pause"
  done
  [ "${state%%:*}" = Warmed ]
}

refuse() {
  die 75 "this instance $why and takes no new work"
}

acquire() {
  if warmed; then
    why="is in or bound for a warm pool ($state)"
    # Only a lease without a holder can be held already, and then this is its renewal.
    case $lease in
      *#*) refuse ;;
    esac
    extend "$1" 'attribute_exists(#lease) AND attribute_not_exists(#closed)' ',"#closed":"closed"'
  else
    why='is draining'
    take "$1"
  fi
  case $? in
    75) refuse ;;
    69) die 69 "cannot reach the lease table $table:$reply" ;;
  esac
}

# The condition keeps this from making an item that nothing would ever expire.
remove() {
  item update-item --update-expression 'REMOVE #lease' --condition-expression 'attribute_exists(#key)' \
    --expression-attribute-names "{\"#lease\":\"lease:$1\",\"#key\":\"instance\"}" --return-values ALL_NEW
  [ $? != 69 ]
}

# Fails once process $pid has ended. With /proc, that includes a zombie, and a later process with the same number.
alive() {
  if [ ! -r /proc/self/stat ]; then
    kill -0 "$pid" 2>/dev/null
    return
  fi
  { read -r stat <"/proc/$pid/stat"; } 2>/dev/null || return
  # shellcheck disable=SC2086
  set -- ${stat##*) }
  [ "$1${18}" != Z1 ] && [ "${born:=${20}}" = "${20}" ]
}

# A renewal works under a cordon and revives a lapsed lease, but never brings back one that was released by name.
renew() {
  extend 300 'attribute_exists(#lease)' ''
  case $?$1 in
    0*) due=55 ;;
    75run) take 300 ;;
    75*) exit ;;
    *) say "cannot renew the lease, and will keep trying:$reply" ;;
  esac
}

watch() {
  cd / || :
  sleep 0.1 2>/dev/null
  due=55
  while alive; do
    sleep 1
    if [ $((due -= 1)) -le 0 ]; then
      due=10
      renew "$1"
    fi
  done
  for due in 10 10 20 20 0; do
    remove "$lease" && exit
    say "cannot release the lease, which lapses by itself:$reply"
    exec 2>/dev/null
    sleep "$due"
  done
}

# Takes a lease named $1 for process $2. Each holder has an attribute of its own, so none can end another's lease by ending.
hold() {
  pid=$2
  born=''
  setup
  alive || die 64 "there is no process $pid"
  lease="$1#$pid-$(od -An -N4 -tx4 /dev/urandom | tr -d ' ')"
  acquire 300
  # A signal for the whole process group is meant for the job, which may take long to wind down.
  trap '' HUP INT QUIT TERM USR1 USR2 ALRM PIPE TSTP TTOU
  [ "$3" = run ] || exec 2>/dev/null
  exec >/dev/null 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&-
  watch "$3" &
}

release() {
  remove "$1" || die 69 "cannot reach the lease table $table:$reply"
  for lease in $(attributes); do
    case $lease in
      "lease:$1#"*) remove "${lease#lease:}" || die 69 "cannot reach the lease table $table:$reply" ;;
    esac
  done
}

status() {
  item get-item --consistent-read || die 69 "cannot reach the lease table $table:$reply"
  now=$(date +%s)
  echo "instance $id"
  if attributes | grep -q '^cordon '; then echo 'cordoned yes'; else echo 'cordoned no'; fi
  attributes | sed -n 's/^lease://p' | sort | while read -r lease end; do
    if [ "$end" -gt "$now" ]; then echo "lease $lease $((end - now))"; else echo "lapsed $lease $((now - end))"; fi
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
    (hold run $$ run) </dev/null || exit
    exec "$@"
    ;;
  acquire)
    exec </dev/null
    case $#${3-} in
      3--pid=* | 3--ttl=*) set -- "$1" "$2" "${3%%=*}" "${3#*=}" ;;
    esac
    case $#${3-} in
      4--pid) check_name "$2" && check_number --pid "$4" 4194304 && hold "$2" "$4" acquire ;;
      4--ttl) check_name "$2" && check_number --ttl "$4" 172800 && setup && lease=$2 && acquire "$4" ;;
      *) misuse 'acquire needs a name, then either --pid or --ttl' ;;
    esac
    ;;
  release)
    [ $# = 2 ] || misuse 'release needs one name'
    check_name "$2" && setup </dev/null && release "$2" </dev/null
    ;;
  status)
    [ $# = 1 ] || misuse 'status takes no arguments'
    setup </dev/null && status </dev/null
    ;;
  help | -h | --help) usage ;;
  *) misuse "'${1-}' is not a command" ;;
esac
