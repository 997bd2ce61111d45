# Step 1: a person signs every payment.
# Start here, and move on to `routine` once you find that you only ever say yes.
currency: EUR
payees: [your-payee]  # Replace with IDs from `paylatch payee list`. Nobody else can be paid.
# may_request_payees: true  # Let the agent ask for another payee. A person signs each one.

# Caps hold even against a signature.
per_payment: "50.00"
daily: "200.00"
monthly: "1000.00"
# hours: {from: "09:00", to: "18:00"}  # Deny what is asked outside these, in the account's zone.
rate: {count: 3, per_s: 3600}
blocked_categories: [crypto, gambling, gift-cards, money-transfer]

approval_above: "0.00"  # Zero: always ask.
split_window_s: 86400  # Payments to one payee in a day add up toward approval_above.
new_payee_cap: "0.00"  # Always ask before the first payment to a payee.

risk: true  # Middle scores go to a person, and high ones are denied.
recovery: manual  # After an unknown outcome, only a person has it sent again.
auto_pause: {count: 5, per_s: 600}  # Pause the agent after 5 denials in ten minutes.
