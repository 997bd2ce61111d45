"""Pages give the ledger's reasons, refusals and mistakes in the words of whoever reads them."""

# ruff: noqa: RUF001

from tests.console.browser import Browser
from tests.system.api import ok

LIMITS = {"per_payment": "5000", "daily": "9000", "monthly": "9000", "approval_above": "1000"}


def in_english(page):
    return page.tree.xpath("//main//span[@lang='en']/text()")


def test_checks_read_well_in_both_languages_and_the_api_keeps_its_sentences(stack, account, owner):
    buyer = account.add_agent("buyer", **LIMITS, rate={"count": 5, "per_s": 86400})
    ok(buyer.propose("big", "1500"))
    wei = Browser(stack, "zh-CN").join(account, "wei")

    english = owner.open("payments/big").text
    assert "1,500.00 EUR is above 1,000.00 EUR, so a person must sign." in english
    assert "It was within 5 payments in 1 day." in english
    for page in (wei.open("payments/big"), wei.open("approvals/big")):
        assert "1,500.00 EUR 高于 1,000.00 EUR，因此须人工签署。" in page.text
        assert in_english(page) == []
    assert "未超过1天内 5 笔的上限。" in wei.open("payments/big").text
    assert "1500.00 EUR is above 1000.00 EUR, so a person" in str(account.explain("big"))

    review = wei.submit(wei.open("agents/buyer/policy"), "/review", per_payment="1200")
    assert "1,500.00 EUR 超过了单笔限额 1,200.00 EUR。" in review.text


def test_mistakes_and_refusals_read_well_in_both_languages(stack, account, owner):
    wei = Browser(stack, "zh-CN").join(account, "wei")
    typed = {"daily": "1,500", "approval_ttl_s": "400", "approval_ttl_s.unit": "86400"}
    english, chinese = (
        each.submit(each.open("agents/ops/policy"), "/review", **typed) for each in (owner, wei)
    )

    assert english.part("mistake-daily") == (
        "The comma can be read in two ways. Write 1500 if it marks thousands, "
        "or use a point if it marks decimals."
    )
    assert english.part("mistake-approval_ttl_s") == "Give at most 366 days."
    assert chinese.part("mistake-daily").startswith("这个逗号有两种读法。")
    assert chinese.part("mistake-approval_ttl_s") == "最长为 366 天。"
    assert "没有智能体“nobody”。请检查 ID。" in wei.open("agents/nobody").text
