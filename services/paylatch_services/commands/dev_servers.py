"""The Kafka and Redis of a local stack. Each role and each kind of client has its own password."""

from confluent_kafka import KafkaException
from yarl import URL

from paylatch_infra.errors import StackError
from paylatch_infra.kafka import local_kafka
from paylatch_infra.redis import User, local_redis
from paylatch_services.commands.dev_folder import DevFolder
from paylatch_services.commands.local_stack import note_stack, settings_of
from paylatch_streams.kafka.acls import CLIENTS, RIGHTS, set_acls
from paylatch_streams.kafka.cluster import Cluster, JournalLost, Unavailable
from paylatch_streams.kafka.connection import Denied
from paylatch_streams.kafka.topics import OPTIONAL
from paylatch_streams.kafka.users import set_passwords
from paylatch_streams.settings import Settings
from paylatch_streams.views.rights import REDIS_RIGHTS

_KAFKA_OPTIONS = (
    *("TLS", "CA", "CERT", "KEY", "MECHANISM", "USER", "PASSWORD", "PASSWORD_FILE"),
    *("TOKEN_URL", "TOKEN_SCOPE", "TOKEN_FILE", "AWS_REGION", "PROPERTIES"),
)
_REDIS_OPTIONS = ("CA", "PASSWORD", "PASSWORD_FILE")


class DevKafka:
    def __init__(self, folder: DevFolder, base: Settings) -> None:
        """Of `base`, it takes the topic prefix and the number of shards."""
        self._folder, self._base = folder, base
        password = folder.password("kafka", "admin")
        clients = {f"{base.topic_prefix}-{n}": folder.password("kafka", n) for n in CLIENTS}
        self.address, self.program = local_kafka(
            folder.path / "kafka", admin_password=password, plain_users=clients
        )
        note_stack(folder)

    def set_up(self) -> None:
        """What `paylatch init` does. At every start, since the data may be of any age."""
        admin = self.settings("admin")
        users = {f"{admin.topic_prefix}-{n}": self._folder.password("kafka", n) for n in RIGHTS}
        try:
            set_passwords(admin, users)
            cluster = Cluster(admin)
            cluster.create_missing(OPTIONAL)
            set_acls(cluster, any_group=True)
        except (Denied, JournalLost, KafkaException, Unavailable) as error:
            raise StackError(f"Kafka could not be set up: {error}.") from None

    def settings(self, user: str) -> Settings:
        return settings_of(self._folder, user, self._base)

    def client_settings(self, client: str) -> Settings:
        """By PLAIN, since a kcat with librdkafka before 2.6.1 fails at SCRAM on Kafka 4."""
        return self.settings(client).model_copy(update={"kafka_mechanism": "PLAIN"})

    def env_of(self, role: str) -> dict[str, str]:
        env = {f"PAYLATCH_KAFKA_{option}": "" for option in _KAFKA_OPTIONS}
        env |= {"PAYLATCH_KAFKA": self.address, "PAYLATCH_TRUSTED_NETWORK": ""}
        if role in RIGHTS:
            env["PAYLATCH_KAFKA_USER"] = f"{self._base.topic_prefix}-{role}"
            env["PAYLATCH_KAFKA_PASSWORD_FILE"] = str(self._folder.password_file("kafka", role))
        return env


class DevRedis:
    def __init__(self, folder: DevFolder) -> None:
        self._folder = folder
        users = {n: User(folder.password("redis", n), may) for n, may in REDIS_RIGHTS.items()}
        self.url, self.program = local_redis(folder.path / "redis", users)

    def env_of(self, role: str) -> dict[str, str]:
        env = {f"PAYLATCH_REDIS_{option}": "" for option in _REDIS_OPTIONS}
        env["PAYLATCH_REDIS"] = str(URL(self.url).with_password(None).with_user(role))
        if role in REDIS_RIGHTS:
            env["PAYLATCH_REDIS_PASSWORD_FILE"] = str(self._folder.password_file("redis", role))
        return env
