"""moto's mock of AWS, on the loopback port that a sandbox's variables name, with a quota that a test can impose."""

import os
import socket
import subprocess
import sys
from pathlib import Path

MODULES = ("moto", "flask", "boto3")
# While this file exists, EC2 launches nothing.
QUOTA = Path("/run/quota")
_PORT = 5000
_REFUSAL = (
    "<Response><Errors><Error><Code>MaxSpotInstanceCountExceeded</Code>"
    "<Message>Max spot instance count exceeded</Message></Error></Errors></Response>"
)


def start_aws():
    """Returns its process, which ends with the sandbox."""
    from project import wait_for

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", _PORT)) == 0

    assert os.environ["AWS_ENDPOINT_URL"] == f"http://127.0.0.1:{_PORT}"
    variables = os.environ | {"MOTO_IAM_LOAD_MANAGED_POLICIES": "true"}
    server = subprocess.Popen([sys.executable, "-P", __file__], env=variables)
    wait_for(listens, pause=0.2)
    return server


def bucket_url(name):
    return f"s3://results/{name}?endpoint_override=127.0.0.1:{_PORT}&scheme=http&region=us-west-2"


def make_bucket():
    import boto3

    boto3.client("s3").create_bucket(Bucket="results", CreateBucketConfiguration={"LocationConstraint": "us-west-2"})


def enforce_permissions():
    """From now on, the mock lets a caller do only what its policies allow."""
    from http.client import HTTPConnection

    connection = HTTPConnection("127.0.0.1", _PORT)
    connection.request("POST", "/moto-api/reset-auth", b"0", {"Content-Type": "text/plain"})
    assert connection.getresponse().status == 200


def serve():
    import io
    import logging

    from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
    from werkzeug.serving import run_simple

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    moto = DomainDispatcherApplication(create_backend_app)

    def application(request, respond):
        if QUOTA.exists() and "/ec2/" in request.get("HTTP_AUTHORIZATION", ""):
            body = request["wsgi.input"].read(int(request["CONTENT_LENGTH"]))
            request["wsgi.input"] = io.BytesIO(body)
            if b"Action=RunInstances" in body:
                respond("400 Bad Request", [])
                return [_REFUSAL.encode()]
        return moto(request, respond)

    run_simple("127.0.0.1", _PORT, application, threaded=True)


if __name__ == "__main__":
    serve()
