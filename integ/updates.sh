#!/usr/bin/env bash
# The questions that take several deployments. With --lifetime it also waits a day for an instance to expire.
set -euo pipefail
cd "$(dirname "$0")"

failures=0
check() {
  if [ "$2" = "$3" ]; then echo "ok: $1"; else echo "FAILED: $1: got '$2', expected '$3'"; failures=$((failures + 1)); fi
}
run_cdk() { npx --no -- cdk --app 'tsx updates-app.ts' "$@"; }
deploy() { run_cdk deploy --context "phase=$1" --require-approval never; }
output() { aws cloudformation describe-stacks --stack-name ScaleInUpdates --query "Stacks[0].Outputs[?OutputKey=='$1'].OutputValue" --output text; }
hook_timeout() { aws autoscaling describe-lifecycle-hooks --auto-scaling-group-name "$group" --query "LifecycleHooks[?LifecycleHookName=='$1'].HeartbeatTimeout" --output text; }
default_roles() { aws iam list-roles --path-prefix /aws-service-role/autoscaling.amazonaws.com/ --query "length(Roles[?RoleName=='AWSServiceRoleForAutoScaling'])"; }

roles_before=$(default_roles)
trap 'run_cdk destroy --force' EXIT
deploy first
if [ "$roles_before" = 0 ]; then
  check 'question 6: a first deployment creates the service-linked role' "$(default_roles)" 1
else
  echo 'NOT ASKED: question 6 needs an account that has never had an Auto Scaling group'
fi

group=$(output GroupName)
ours=$(output HookName)
timeout_before=$(hook_timeout "$ours")
aws autoscaling put-lifecycle-hook --auto-scaling-group-name "$group" --lifecycle-hook-name foreign \
  --lifecycle-transition autoscaling:EC2_INSTANCE_TERMINATING --heartbeat-timeout 30 --default-result CONTINUE
deploy changed
check 'question 7: an inline hook is updated in place' "$(($(hook_timeout "$ours") - timeout_before))" 300
check 'question 7: that update leaves a foreign hook alone' "$(hook_timeout foreign)" 30

if [ "${1-}" = --lifetime ]; then
  deploy aging
  logs=$(output PolicyLogs)
  asked=no
  for _ in $(seq 26); do
    sleep 3600
    records=$(aws logs filter-log-events --log-group-name "$logs" --filter-pattern MAX_INSTANCE_LIFETIME --query 'events[].eventId' --output text)
    if [[ $records == *[0-9]* ]]; then asked=yes; break; fi
  done
  check 'question 3: an expired instance is offered with the cause MAX_INSTANCE_LIFETIME' "$asked" yes
else
  echo 'NOT ASKED: the cause MAX_INSTANCE_LIFETIME needs --lifetime'
fi

deploy removed
policies=$(aws autoscaling describe-auto-scaling-groups --auto-scaling-group-names "$group" --query 'AutoScalingGroups[0].TerminationPolicies' --output text)
check 'question 5: removing the construct resets the termination policies' "$policies" Default

[ "$failures" = 0 ]
