"""Prints, as JSON, the warnings and errors that cloudformation-validate finds in a template."""
import json
import sys

from cloudformation_validate import CompositeEngine, RuleFilterConfig, Severity, ValidateConfig

# The CDK itself causes these: a needless DependsOn for each function's role, and a Bottlerocket image typed as a text.
config = ValidateConfig(severity_level=Severity.WARN, exclude=RuleFilterConfig(ids=["W3005", "W2506"]))
findings = CompositeEngine().validate_template(sys.argv[1], config).diagnostics
print(json.dumps([f"{one.rule_id} {one.entity and one.entity.logical_id}: {one.message}" for one in findings]))
