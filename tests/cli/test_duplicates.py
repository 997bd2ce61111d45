from tests.cli.terminal import as_json, ok, refused, run


def flat(text):
    return " ".join(text.split())


def test_an_approver_is_shown_the_earlier_payment_and_the_agent_the_note(account):
    ok("approver", "enrol", "maria")
    ok(*account.pay("first", "88"), "--reference", "INV-0088", "--wait")
    assert "Earlier payment" not in ok(*account.pay("again", "88"), "--reference", "Invoice 88")

    rejected = run("reject", "again", "--yes", "--note", "Paid as [INV-0088]")

    assert all(fact in flat(rejected.err) for fact in ("first of 20", "88.00 EUR, settled"))
    assert "Paid as [INV-0088]" in ok("payment", "show", "again", "--token", account.agent_token)


def test_an_invoice_is_paid_in_parts(account):
    part = ("--reference", "INV-9", "--invoice-total", "100", "--wait")

    assert "100.00" in ok(*account.pay("part-1", "60"), *part)
    assert as_json(*account.pay("part-2", "40"), *part)["status"] == "settled"
    assert run(*account.pay("part-3", "1"), *part).code == 3
    assert "reference" in refused(*account.pay("part-4", "1"), "--invoice-total", "100")


def test_a_changed_destination_is_shown_signed_and_verified_offline(account):
    ok("approver", "enrol", "maria")
    assert "payee approve nord" in flat(run("payee", "set", "nord", "--to", "sandbox=XX99").err)
    assert "from DE89 to XX99" in flat(ok("payee", "show", "nord"))
    ok(*account.pay("early", "5"))
    assert "from DE89 to XX99" in flat(run("approve", "early", typed="n\n").err)

    signed = run("payee", "approve", "nord", typed="y\n")

    assert (signed.code, "DE89" in signed.err, "XX99" in signed.err) == (0, True, True)
    assert as_json(*account.pay("late", "6"), "--wait")["status"] == "settled"
    assert "no changed destination" in flat(refused("payee", "approve", "nord", "--yes"))
    ok("audit", "export", "audit.jsonl")
    assert as_json("audit", "verify", "audit.jsonl")["signatures"] == 1


def test_a_second_payee_with_one_destination_gets_a_remark(account):
    saved = run("payee", "set", "twin", "--to", "sandbox=DE89")

    assert (saved.code, "the same destination as nord" in flat(saved.err)) == (0, True)
