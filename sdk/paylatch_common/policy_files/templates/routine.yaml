# Step 2: small payments to known payees go through; the rest wait for a person.
# Before you apply it, `paylatch policy backtest` shows what it would have decided.
currency: EUR
payees: [your-payee]  # Replace with IDs from `paylatch payee list`. Nobody else can be paid.
# may_request_payees: true  # Let the agent ask for another payee. A person signs each one.

# Caps hold even against a signature.
per_payment: "200.00"
daily: "1000.00"
monthly: "5000.00"
# hours: {from: "09:00", to: "22:00"}  # Deny what is asked outside these, in the account's zone.
rate: {count: 10, per_s: 3600}
blocked_categories: [crypto, gambling, gift-cards, money-transfer]
# categories: [food, rides, utilities]  # Allow only payees that you saved with one of these.

approval_above: "50.00"
split_window_s: 86400  # Payments to one payee in a day add up toward approval_above.
new_payee_cap: "0.00"  # Always ask before the first payment to a payee.
# min_confidence: 80  # Ask when the agent is less sure, in percent, or does not say.

risk: true  # Middle scores go to a person, and high ones are denied.
auto_pause: {count: 10, per_s: 600}  # Pause the agent after 10 denials in ten minutes.
