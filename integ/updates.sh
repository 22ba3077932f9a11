#!/usr/bin/env bash
# The questions that take several deployments. With --lifetime it also waits a day for an instance to expire.
set -euo pipefail
cd "$(dirname "$0")"
export AWS_DEFAULT_OUTPUT=text AWS_PAGER=''

logs=ScaleInUpdatesPolicy
retained=ScaleInUpdatesRetained
failures=0
check() {
  if [ "$2" = "$3" ]; then echo "ok: $1"; else echo "FAILED: $1: got '$2', expected '$3'"; failures=$((failures + 1)); fi
}
run_cdk() { npx --no -- cdk --app 'tsx updates-app.ts' "$@"; }
deploy() { run_cdk deploy --context "phase=$1" --require-approval never; }
output() {
  aws cloudformation describe-stacks --stack-name ScaleInUpdates --query "Stacks[0].Outputs[?OutputKey=='$1'].OutputValue"
}
describe() { aws autoscaling describe-auto-scaling-groups --auto-scaling-group-names "$1" --query "AutoScalingGroups[0].$2"; }
on_group() { aws autoscaling "$@" --auto-scaling-group-name "$group"; }
hook_timeout() { on_group describe-lifecycle-hooks --query "LifecycleHooks[?LifecycleHookName=='$1'].HeartbeatTimeout"; }
default_roles() {
  aws iam list-roles --path-prefix /aws-service-role/autoscaling.amazonaws.com/ \
    --query "length(Roles[?RoleName=='AWSServiceRoleForAutoScaling'])"
}
# Prints the id of an instance in that lifecycle state, once there is one.
instance_in() {
  for _ in $(seq 120); do
    describe "$group" "Instances[?LifecycleState=='$1'].InstanceId | [0]" | grep '^i-' && return
    sleep 5
  done
  echo "No instance of $group reached $1 in ten minutes." >&2
  return 1
}
# Whether the policy has been called with that cause since that time, in seconds since the epoch.
was_asked() {
  records=$(aws logs filter-log-events --log-group-name "$logs" --filter-pattern "$1" --start-time "${2}000" --query 'events[].eventId')
  if [[ $records == *[0-9]* ]]; then echo yes; else echo no; fi
}
heartbeat() {
  if reply=$(on_group record-lifecycle-action-heartbeat --lifecycle-hook-name "$1" --instance-id "$instance" 2>&1); then
    echo accepted
  elif [[ $reply == *'No active Lifecycle Action'* ]]; then
    echo refused
  else
    echo "$reply"
  fi
}
complete_action() {
  on_group complete-lifecycle-action --lifecycle-hook-name "$1" --instance-id "$instance" --lifecycle-action-result CONTINUE
}

clean_up() {
  set +e
  run_cdk destroy --force
  aws autoscaling delete-auto-scaling-group --auto-scaling-group-name "$retained"
  aws logs delete-log-group --log-group-name "$logs"
}

roles_before=$(default_roles)
aws logs create-log-group --log-group-name "$logs"
trap clean_up EXIT
deploy first
if [ "$roles_before" = 0 ]; then
  check 'question 6: a first deployment creates the service-linked role' "$(default_roles)" 1
else
  echo 'NOT ASKED: question 6 needs an account that has never had an Auto Scaling group'
fi

group=$(output GroupName)
ours=$(output HookName)
timeout_before=$(hook_timeout "$ours")
for hook in foreign-1 foreign-2; do
  on_group put-lifecycle-hook --lifecycle-hook-name "$hook" \
    --lifecycle-transition autoscaling:EC2_INSTANCE_TERMINATING --heartbeat-timeout 600 --default-result CONTINUE
done
deploy changed
check 'question 7: an inline hook is updated in place' "$(($(hook_timeout "$ours") - timeout_before))" 300
check 'question 7: that update leaves a foreign hook alone' "$(hook_timeout foreign-1)" 600

aws autoscaling terminate-instance-in-auto-scaling-group --instance-id "$(instance_in InService)" \
  --no-should-decrement-desired-capacity >/dev/null
instance=$(instance_in Terminating:Wait)
waiting=$(on_group describe-scaling-activities \
  --query "length(Activities[?StatusCode=='MidTerminatingLifecycleAction' && contains(Description, '$instance')])")
check 'question 11: the activity of a waiting drain names its instance' "$waiting" 1

for comment in older newer; do
  aws ssm send-command --instance-ids "$instance" --document-name AWS-RunShellScript \
    --parameters commands=true --comment "$comment" >/dev/null
  sleep 15
done
listed=$(aws ssm list-commands --instance-id "$instance" --no-paginate --query 'Commands[0].Comment')
check 'question 15: the newest command is listed first' "$listed" newer

# Only EC2 can publish a Spot warning, so this one goes straight to the function that would get it.
dispatch=$(aws cloudformation list-stack-resources --stack-name ScaleInUpdates \
  --query "StackResourceSummaries[?starts_with(LogicalResourceId, 'DrainRunnerDispatchFunction')].PhysicalResourceId")
warning='{"source":"aws.ec2","detail-type":"EC2 Spot Instance Interruption Warning","detail":{"instance-id":"ID"}}'
aws lambda invoke --function-name "$dispatch" --cli-binary-format raw-in-base64-out \
  --payload "${warning/ID/$instance}" /dev/stdout
sleep 10
statuses=$(aws stepfunctions list-executions --state-machine-arn "$(output StateMachine)" \
  --query "join(' ', sort(executions[?starts_with(name, '$instance')].status))")
check 'question 16: a Spot warning hands the drain to a new execution' "$statuses" 'ABORTED RUNNING'

complete_action foreign-1
sleep 10
check 'question 10: a heartbeat for the hook that has completed' "$(heartbeat foreign-1)" refused
check 'question 10: a heartbeat for the hook that still waits' "$(heartbeat foreign-2)" accepted
complete_action foreign-2
for hook in foreign-1 foreign-2; do on_group delete-lifecycle-hook --lifecycle-hook-name "$hook"; done

if [ "${1-}" = --lifetime ]; then
  deploy aging
  for _ in $(seq 26); do
    sleep 3600
    [ "$(was_asked MAX_INSTANCE_LIFETIME 1)" = no ] || break
  done
  check 'question 3: an expired instance is offered with the cause MAX_INSTANCE_LIFETIME' "$(was_asked MAX_INSTANCE_LIFETIME 1)" yes
else
  echo 'NOT ASKED: the cause MAX_INSTANCE_LIFETIME needs --lifetime'
fi

deploy removed
check 'question 5: CloudFormation resets policies that a template drops' "$(describe "$(output PlainGroupName)" TerminationPolicies)" Default
check 'question 5: removing the construct leaves no function listed' "$(describe "$group" TerminationPolicies)" Default
check 'questions 12 and 13: the library takes its function off a retained group' "$(describe "$retained" TerminationPolicies)" Default

deploy last
aws ec2 create-tags --resources "$(instance_in InService)" --tags Key=keep,Value=true
deletion_began=$(date +%s)
run_cdk destroy --force
check 'question 4: deleting a stack asks the policy, and finishes' "$(was_asked SCALE_IN "$deletion_began")" yes

[ "$failures" = 0 ]
