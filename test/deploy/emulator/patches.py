"""Runs MiniStack with the few changes that the tests need. They reach into its internals, so its version is pinned.

What needs knowledge of AWS is asked of the test process, which is in the other files of this folder.
"""
import asyncio
import contextvars
import json
import os
import signal
import sys
import threading
from urllib.error import HTTPError
from urllib.parse import parse_qs
from urllib.request import ProxyHandler, Request, build_opener

from ministack import app
from ministack.core import iam_actions, iam_evaluator
from ministack.services import cloudformation, eventbridge, iam, lambda_svc, ssm, sts
from ministack.services.cloudformation import provisioners, stacks

SETTINGS = json.loads(os.environ["PATCH_SETTINGS"])
GROUP = "AWS::AutoScaling::AutoScalingGroup"
request_body = contextvars.ContextVar("request_body", default=b"")


def wraps(owner, name):
    """Replaces a module's function, or a table's, with one that gets the original as its first argument."""
    table = owner if isinstance(owner, dict) else vars(owner)
    original = table[name]
    return lambda patch: table.update({name: lambda *args, **kwargs: patch(original, *args, **kwargs)})


def send(method, url, body, headers):
    try:
        reply = build_opener(ProxyHandler({})).open(Request(url, body, headers, method=method))
    except HTTPError as error:
        reply = error
    return reply.status, {"Content-Type": reply.headers.get("Content-Type", "text/plain")}, reply.read()


def call_back(callback, **fields):
    status, _, body = send("POST", f"{SETTINGS['callbackUrl']}/{callback}", json.dumps(fields).encode(), {})
    if status != 200:
        raise ValueError(body.decode())
    return json.loads(body)


# CloudFormation

for resource_type, attributes in SETTINGS["inertTypes"].items():
    def create_nothing(_logical_id, _properties, stack_name, attributes=attributes):
        return stack_name, {name: value.format(id=stack_name) for name, value in attributes.items()}
    provisioners._RESOURCE_HANDLERS[resource_type] = {"create": create_nothing, "delete": lambda *_: None}


@wraps(provisioners._RESOURCE_HANDLERS["AWS::CloudWatch::Alarm"], "create")
def accept_metric_math(create, logical_id, properties, stack_name):
    """MiniStack refuses it, so such an alarm watches a metric that nothing emits."""
    if properties.get("Metrics"):
        properties = {**properties, "Metrics": None, "Namespace": "None", "MetricName": "None"}
    return create(logical_id, properties, stack_name)


@wraps(ssm, "resolve_parameter_value")
def any_parameter_holds_an_image(resolve, name):
    return resolve(name) or next(iter(ssm._PUBLIC_AMI_PARAMETERS.values()))


@wraps(stacks, "_runs_on_worker_thread")
def groups_may_block(blocks, resource_type):
    return resource_type == GROUP or blocks(resource_type)


@wraps(provisioners._RESOURCE_HANDLERS[GROUP], "create")
def create_group(create, logical_id, properties, stack_name):
    name, attributes = create(logical_id, properties, stack_name)
    call_back("createGroup", name=name, properties=properties)
    return name, attributes


@wraps(provisioners._RESOURCE_HANDLERS[GROUP], "update")
def update_group(update, name, before, properties, *rest):
    call_back("updateGroup", name=name, properties=properties)
    return update(name, before, properties, *rest)


@wraps(provisioners._RESOURCE_HANDLERS[GROUP], "delete")
def delete_group(delete, name, properties):
    call_back("deleteGroup", name=name)
    delete(name, properties)


@wraps(stacks, "_delete_resource")
def report_cleanup(delete, resource_type, physical_id, properties, stack_name, logical_id):
    """MiniStack shows neither an update's clean-up nor a deletion under way, and protections lift by those."""
    stack = cloudformation._stacks[stack_name]
    if stack["StackStatus"] == "UPDATE_IN_PROGRESS":
        stack["StackStatus"] = "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS"
    resource = stack["_resources"].get(logical_id, {})
    if resource.get("PhysicalResourceId") == physical_id:
        resource["ResourceStatus"] = "DELETE_IN_PROGRESS"
    delete(resource_type, physical_id, properties, stack_name, logical_id)


# The stand-in's operations. A service's handler runs only once IAM has allowed the request.

for service, operations in SETTINGS["standInOperations"].items():
    @wraps(app.SERVICE_HANDLERS, service)
    async def forward(handle, method, path, headers, body, query, operations=operations):
        operation = headers.get("x-amz-target", "").split(".")[-1] or parse_qs(body.decode()).get("Action", [""])[0]
        is_rest = path != "/"
        if not is_rest and operation not in operations:
            return await handle(method, path, headers, body, query)
        kept = {name: headers[name] for name in ("authorization", "content-type", "x-amz-target") if name in headers}
        return await asyncio.to_thread(send, method, SETTINGS["standInUrl"] + path, body, kept)


@wraps(eventbridge, "_put_events")
def tests_may_send_aws_events(put, data, allow_aws_source=False):
    return put(data, True)


@wraps(eventbridge, "_invoke_target")
def schedules_are_optional(invoke, target, event, rule, *rest, **options):
    if not rule.get("ScheduleExpression") or call_back("isOnSchedule", targetArn=target["Arn"]):
        invoke(target, event, rule, *rest, **options)


# IAM

@wraps(iam_actions, "extract_resource_arn")
def remember_body(extract, service, method, path, headers, body, *rest):
    request_body.set(body)
    return extract(service, method, path, headers, body, *rest)


@wraps(iam_evaluator, "enforce")
def enforce_with_full_context(enforce, key, action, service, region, resource_arn="*", service_context=None):
    caller = (sts._sessions.get(key) or {}).get("Arn", "")
    if not caller or ":assumed-role/cdk-" in caller:
        return enforce(key, action, service, region, resource_arn, service_context)
    body = request_body.get().decode(errors="replace")
    for check in call_back("checksFor", caller=caller, action=action, resource=resource_arn, body=body):
        denial = enforce(key, action, service, region, check["resource"], {**(service_context or {}), **check["keys"]})
        if denial:
            call_back("denied", caller=caller, action=action, **check)
            return denial
    return None


@wraps(iam._IAM_HANDLERS, "CreateServiceLinkedRole")
def create_service_linked_role(create, parameters):
    """MiniStack misspells the role's name, and refuses a second one with another error than AWS does."""
    name, misspelt = "AWSServiceRoleForAutoScaling", "AWSServiceRoleForAutoscaling"
    if name in iam._roles:
        return iam._error(400, "InvalidInput", f"Service role name {name} has been taken in this account", ns="iam")
    reply = create(parameters)
    role = iam._roles.pop(misspelt)
    iam._roles[name] = {**role, "RoleName": name, "Arn": role["Arn"].replace(misspelt, name)}
    return reply


@wraps(lambda_svc, "_add_permission")
def a_role_is_no_service(add, name, *args, **kwargs):
    """MiniStack takes a service-linked role for a service, because its path has amazonaws.com in it."""
    reply = add(name, *args, **kwargs)
    for statement in lambda_svc._functions[name]["policy"]["Statement"]:
        if statement["Principal"].get("Service", "").startswith("arn:"):
            statement["Principal"] = {"AWS": statement["Principal"]["Service"]}
    return reply


def end_with_the_test_process():
    sys.stdin.read()
    os.killpg(0, signal.SIGKILL)


# With TLS, MiniStack would take port 443 too.
app._port_is_bindable = lambda *_: False
threading.Thread(target=end_with_the_test_process, daemon=True).start()
app.main()
