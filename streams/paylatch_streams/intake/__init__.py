"""The intake role: signed intents from Kafka, each answered on the results topic."""
