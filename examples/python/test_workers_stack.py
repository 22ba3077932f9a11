import json
import re

from aws_cdk import App
from aws_cdk.assertions import Template
from cdk_nag import AwsSolutionsChecks
from syrupy.extensions.json import JSONSnapshotExtension

from workers_stack import WorkersStack


def without_bundle_hashes(stack):
    text = json.dumps(Template.from_stack(stack).to_json())
    return json.loads(re.sub(r"[0-9a-f]{64}\.zip", "MASKED", text))


def test_the_stack_matches_its_snapshot(snapshot):
    stack = WorkersStack(App(), "Workers")
    assert without_bundle_hashes(stack) == snapshot(extension_class=JSONSnapshotExtension)


def test_cdk_nag_finds_nothing():
    app = App()
    WorkersStack(app, "Workers")
    app.synth()
    rules = [violation.rule_name for violation in AwsSolutionsChecks().validate_scope(app).violations]
    # Before 3.1, cdk-nag does not honour an acknowledgment of IAM5 as a whole.
    assert [rule for rule in rules if not rule.startswith("AwsSolutions-IAM5[")] == []
