# Step 3: a person signs only what is large or unusual.
# Before you apply it, `paylatch policy backtest` shows what it would have decided.
currency: EUR
payees: [your-payee]  # Replace with IDs from `paylatch payee list`. Nobody else can be paid.
# may_request_payees: true  # Let the agent ask for another payee. A person signs each one.

# Caps hold even against a signature.
per_payment: "1000.00"
daily: "5000.00"
monthly: "25000.00"
rate: {count: 60, per_s: 3600}
blocked_categories: [crypto, gambling, gift-cards, money-transfer]

approval_above: "500.00"
# approvals_required: 2  # Different people. Enrol them first.
split_window_s: 86400  # Payments to one payee in a day add up toward approval_above.
new_payee_cap: "100.00"  # Ask before a larger first payment to a payee.

risk: true  # Middle scores go to a person, and high ones are denied.
auto_pause: {count: 20, per_s: 600}  # Pause the agent after 20 denials in ten minutes.
