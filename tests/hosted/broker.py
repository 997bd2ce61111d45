"""A real broker that acts like a hosted one: TLS, tokens that expire, and a policy for topics."""

import os
import subprocess
from dataclasses import replace
from pathlib import Path

from paylatch_infra.jars import kafka_classpath
from paylatch_infra.kafka import local_kafka
from paylatch_infra.ports import LOOPBACK, free_port
from paylatch_infra.programs import OLDEST_JAVA, fetch_java, find_java
from tests.hosted.issuer import SECRET
from tests.security.servers import Authority

PREFIX = "serverless"
_OAUTH = "org.apache.kafka.common.security.oauthbearer"


def _javac():
    """A Java that runs Kafka may be a runtime alone, which has no compiler."""
    javac = Path(find_java()).resolve().with_name("javac")
    return javac if javac.exists() else Path(fetch_java()).with_name("javac")


class HostedBroker:
    def __init__(self, folder, issuer):
        self.folder, self.issuer = folder, issuer
        self.address = f"{LOOPBACK}:{free_port()}"
        self._authority = Authority(folder, "authority")
        _, program = local_kafka(folder / "kafka", adapt=self._hosted)

        policy = Path(__file__).with_name("HostedPolicy.java")
        javac = [_javac(), "-proc:none", "--release", str(OLDEST_JAVA)]
        subprocess.run([*javac, "-cp", kafka_classpath(), "-d", folder, policy], check=True)
        java, *options = program.argv
        options[options.index("-cp") + 1] += f"{os.pathsep}{folder}"
        allowed = f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={issuer.url}/keys"
        options += ["--override", "create.topic.policy.class.name=HostedPolicy"]
        self.program = replace(program, argv=[java, allowed, *options])

        self.properties = folder / "client.properties"
        self.properties.write_text(
            f"bootstrap.servers={self.address}\n"
            "security.protocol=SASL_SSL\n"
            f"ssl.ca.location={self._authority.file}\n"
            "sasl.mechanisms=OAUTHBEARER\n"
            f"sasl.oauthbearer.token.endpoint.url={issuer.url}/token\n"
            "sasl.oauthbearer.extensions=logicalCluster=lkc-1,identityPoolId=pool-2\n"
            "client.id=acme-payments\n"
            "socket.keepalive.enable=true\n"
            "acks=all\n"
        )

    def env(self, name, prefix=PREFIX):
        return {
            "PAYLATCH_TOPIC_PREFIX": prefix,
            "PAYLATCH_TRUSTED_NETWORK": "",
            "PAYLATCH_KAFKA": self.address,
            "PAYLATCH_KAFKA_PROPERTIES": str(self.properties),
            "PAYLATCH_KAFKA_USER": "admin" if name == "admin" else f"{prefix}-{name}",
            "PAYLATCH_KAFKA_PASSWORD": SECRET,
        }

    def config(self, name):
        """As docs/reference/own-kafka.md gives it for the SDK."""
        return {
            "security.protocol": "SASL_SSL",
            "ssl.ca.location": str(self._authority.file),
            "sasl.mechanism": "OAUTHBEARER",
            "sasl.oauthbearer.method": "oidc",
            "sasl.oauthbearer.token.endpoint.url": f"{self.issuer.url}/token",
            "sasl.oauthbearer.client.id": f"{PREFIX}-{name}",
            "sasl.oauthbearer.client.secret": SECRET,
        }

    def _hosted(self, plain):
        listener, protocols = f",HOSTED://{self.address}", "listener.security.protocol.map"
        bearer = "listener.name.hosted.oauthbearer"
        return {
            **plain,
            "listeners": plain["listeners"] + listener,
            "advertised.listeners": plain["advertised.listeners"] + listener,
            protocols: plain[protocols] + ",HOSTED:SASL_SSL",
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            # The broker talks to itself on its plain listener, which no role is told of.
            "super.users": "User:ANONYMOUS;User:admin",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self._authority.issue("server"),
            "sasl.enabled.mechanisms": "OAUTHBEARER",
            f"{bearer}.sasl.jaas.config": f"{_OAUTH}.OAuthBearerLoginModule required;",
            f"{bearer}.sasl.server.callback.handler.class": (
                f"{_OAUTH}.OAuthBearerValidatorCallbackHandler"
            ),
            "sasl.oauthbearer.jwks.endpoint.url": f"{self.issuer.url}/keys",
            "sasl.oauthbearer.expected.issuer": self.issuer.url,
            "sasl.oauthbearer.expected.audience": "kafka",
            "sasl.oauthbearer.clock.skew.seconds": 0,
            "connections.max.reauth.ms": 3_600_000,  # With this, a connection ends with its token.
        }
