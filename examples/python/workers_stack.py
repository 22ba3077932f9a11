from aws_cdk import Duration, Stack
from aws_cdk import aws_autoscaling as autoscaling
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam
from aws_cdk import aws_sns as sns
from cdk_scale_in import CustomTerminationPolicy, HookStep, LaunchHook, Preference, Protection, Signal, WorkLeases
from constructs import Construct


class WorkersStack(Stack):
    """Queue workers that run each job as `scale-in-lease run -- COMMAND`, so that scale-in never cuts one short."""

    def __init__(self, scope: Construct, construct_id: str, **kwargs) -> None:
        super().__init__(scope, construct_id, **kwargs)

        vpc = ec2.Vpc(self, "Vpc", max_azs=2, nat_gateways=1, flow_logs={"All": ec2.FlowLogOptions()})
        disk = ec2.BlockDeviceVolume.ebs(30, encrypted=True)
        topic = sns.Topic(self, "ScalingEvents", enforce_ssl=True)
        group = autoscaling.AutoScalingGroup(
            self,
            "Workers",
            vpc=vpc,
            min_capacity=1,
            max_capacity=20,
            launch_template=ec2.LaunchTemplate(
                self,
                "Worker",
                instance_type=ec2.InstanceType("m7i.large"),
                machine_image=ec2.MachineImage.latest_amazon_linux2023(),
                role=iam.Role(self, "WorkerRole", assumed_by=iam.ServicePrincipal("ec2.amazonaws.com")),
                security_group=ec2.SecurityGroup(self, "WorkerAccess", vpc=vpc),
                block_devices=[ec2.BlockDevice(device_name="/dev/xvda", volume=disk)],
                user_data=ec2.UserData.for_linux(),
                require_imdsv2=True,
            ),
            notifications=[autoscaling.NotificationConfiguration(topic=topic)],
        )

        leases = WorkLeases(self, "Leases", auto_scaling_group=group, install_client=True, timeout=Duration.hours(2))
        # Status 2 means that cloud-init ended with warnings only.
        booted = HookStep.run_command(["cloud-init status --wait || [ $? = 2 ]"])
        LaunchHook(self, "Ready", auto_scaling_group=group, steps=[booted])
        CustomTerminationPolicy(
            self,
            "Policy",
            auto_scaling_group=group,
            protect=[Protection.younger_than(Duration.minutes(10))],
            prefer=[Preference.lowest(Signal.leases(leases))],
        ).add_alarms()
