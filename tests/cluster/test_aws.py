"""cluster.yaml and a mirror in S3, against a mock of AWS."""

import shutil
import signal

import pytest
from cluster import aws
from cluster.autoscaled import ADDRESS, start_head
from cluster.gated import gated_sweep, mirrored_rows, open_gate, scores_are_whole
from cluster.sandbox import sandboxed
from project import REPOSITORY, Project, wait_for


def bootstrapped():
    """cluster.yaml, filled in as it asks, after Ray's own preparation of the account."""
    import boto3
    import yaml
    from ray.autoscaler._private.commands import _bootstrap_config

    group = boto3.client("ec2").create_security_group(GroupName="mine", Description="mine")["GroupId"]
    image = boto3.client("ec2").describe_images()["Images"][0]["ImageId"]
    text = (REPOSITORY / "cluster.yaml").read_text().replace("sg-FILL-IN", group).replace("ami-FILL-IN", image)
    return _bootstrap_config(yaml.safe_load(text), no_config_cache=True)


def launch_head(configuration):
    """Make the head's instance as Ray's launcher does, and return its id."""
    from ray.autoscaler._private.providers import _get_node_provider

    provider = _get_node_provider(configuration["provider"], configuration["cluster_name"])
    machine = configuration["available_node_types"]["head"]["node_config"] | configuration.pop("head_node")
    tags = {"ray-node-type": "head", "ray-user-node-type": "head", "ray-node-status": "up-to-date"}
    [instance] = provider.create_node(machine, tags, 1)
    return instance


def keys_of_role(instance):
    import boto3

    profile = boto3.resource("ec2").Instance(instance).iam_instance_profile["Arn"].rpartition("/")[2]
    [role] = boto3.client("iam").get_instance_profile(InstanceProfileName=profile)["InstanceProfile"]["Roles"]
    keys = boto3.client("sts").assume_role(RoleArn=role["Arn"], RoleSessionName="head")["Credentials"]
    return {
        "AWS_ACCESS_KEY_ID": keys["AccessKeyId"],
        "AWS_SECRET_ACCESS_KEY": keys["SecretAccessKey"],
        "AWS_SESSION_TOKEN": keys["SessionToken"],
    }


@sandboxed(modules=aws.MODULES)
def test_the_heads_role_launches_workers_and_a_quota_stops_the_run(project, tmp_path, monkeypatch):
    import boto3
    from botocore.exceptions import ClientError

    monkeypatch.setenv("HOME", str(tmp_path))  # for the key pair that Ray makes
    monkeypatch.chdir(REPOSITORY)
    aws.start_aws()
    aws.make_bucket()
    configuration = bootstrapped()
    head = launch_head(configuration)
    keys = keys_of_role(head)
    aws.enforce_permissions()
    as_head = boto3.Session(**{name.lower(): value for name, value in keys.items()})
    # So no ImageId may be looked up there, which the mock itself would let pass.
    with pytest.raises(ClientError, match=r"AccessDenied|403"):
        as_head.client("ssm").get_parameters(Names=["/aws/service/canonical"])
    machines = [kind["node_config"] for kind in configuration["available_node_types"].values()]
    assert all(machine["ImageId"].startswith("ami-") for machine in machines)

    # The mock's instances are only records, so nothing may try to reach them.
    configuration["provider"]["disable_node_updaters"] = True
    configuration |= {"file_mounts": {}, "cluster_synced_files": [], "max_workers": 1}
    configuration["available_node_types"]["worker"]["max_workers"] = 1
    project.env |= keys
    aws.QUOTA.touch()
    start_head(project, configuration, RAY_CLOUD_INSTANCE_ID=head, RAY_NODE_TYPE_NAME="head")
    project.write(gated_sweep(tmp_path / "gate"))
    run = ["run", "--ray", ADDRESS, "--out", "run", "--mirror", aws.bucket_url("run")]
    said = project.cli(*run, status=1).stderr
    assert said.count("(MaxSpotInstanceCountExceeded): Max spot instance count exceeded") == 2, said
    assert "pairsweep resume run" in said and "mirror" not in said

    aws.QUOTA.unlink()
    project.spawn("resume", "run", "--ray", ADDRESS)
    workers = as_head.resource("ec2").instances.filter(Filters=[{"Name": "tag:ray-node-type", "Values": ["worker"]}])
    [worker] = wait_for(lambda: list(workers), pause=1)
    assert (worker.instance_type, worker.instance_lifecycle) == ("c7a.4xlarge", "spot")


@sandboxed(modules=aws.MODULES)
def test_a_run_outlives_its_disk_and_a_store_that_hangs(project, tmp_path):
    store = aws.start_aws()
    url = aws.bucket_url("planner-1")
    gate = tmp_path / "gate"
    laptop = Project(tmp_path / "laptop")
    for one in (project, laptop):
        one.write(gated_sweep(gate))
    assert "cannot write to the mirror" in project.cli("run", "--no-ray", "--mirror", url, status=2).stderr
    aws.make_bucket()

    open_gate(gate, 10)
    driver = project.spawn("run", "--no-ray", "-j", 1, "--mirror", url)
    wait_for(lambda: mirrored_rows(url), pause=0.5)
    store.send_signal(signal.SIGSTOP)
    open_gate(gate, 25)
    wait_for(lambda: len(project.rows("runs/project-1")) > 20)
    assert any("The mirror is behind" in line for line in driver.stderr)
    store.send_signal(signal.SIGCONT)
    assert any("The mirror has caught up" in line for line in driver.stderr)
    kept = mirrored_rows(url)
    assert kept > 20

    project.end_processes()
    shutil.rmtree(project.path)
    assert "of 80 rollouts" in laptop.cli("fetch", url).stdout
    assert not laptop.json("report", url)["complete"]

    # The store is away as the run ends. The verdict does not wait for it, and the rows follow later.
    driver = laptop.spawn("resume", url, "--no-ray")
    assert any("remaining rollouts" in line for line in driver.stderr)
    store.send_signal(signal.SIGSTOP)
    open_gate(gate, 40)
    verdict, said = driver.communicate()
    assert driver.returncode == 0 and "b is better" in verdict and "lacks the latest rollouts" in said
    store.send_signal(signal.SIGCONT)
    laptop.cli("resume", "runs/project-1", "--no-ray")
    laptop.cli("fetch", url, "--out", "copy")
    assert scores_are_whole(laptop.rows("copy"))
    assert not laptop.processes()
