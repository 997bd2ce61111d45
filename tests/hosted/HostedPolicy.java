import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses topic settings as a provider would. A topic's prefix says which provider. */
public class HostedPolicy implements CreateTopicPolicy {
    // All that "Configuration properties for MSK Serverless clusters" lists.
    private static final Set<String> SERVERLESS = Set.of(
        "cleanup.policy", "compression.type", "max.message.bytes", "message.timestamp.type",
        "message.timestamp.difference.max.ms", "retention.bytes", "retention.ms");
    // In the manner of Confluent Cloud, with figures that Paylatch's own fall short of.
    private static final Set<String> FIXED =
        Set.of("flush.messages", "unclean.leader.election.enable");
    private static final Map<String, Long> LEAST = Map.of(
        "segment.ms", 14_400_000L, "segment.bytes", 52_428_800L,
        "max.compaction.lag.ms", 604_800_000L);

    public void validate(RequestMetadata request) {
        request.configs().forEach((name, value) -> {
            if (isRefused(request.topic().split("[.-]")[0], name, value)) {
                throw new PolicyViolationException("Not allowed: " + name + "=" + value);
            }
        });
    }

    private static boolean isRefused(String provider, String name, String value) {
        return switch (provider) {
            case "serverless" -> !SERVERLESS.contains(name);
            case "minimums" -> FIXED.contains(name)
                || LEAST.containsKey(name) && Long.parseLong(value) < LEAST.get(name);
            case "forgetful" -> name.equals("retention.ms") && value.equals("-1");
            default -> false;
        };
    }

    public void configure(Map<String, ?> configs) {}

    public void close() {}
}
