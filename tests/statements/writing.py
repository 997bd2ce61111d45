"""Writes small statements."""


def transaction(key=None, amount=None, more=""):
    refs = f"<Refs><EndToEndId>{key}</EndToEndId></Refs>" if key else ""
    stated = f'<Amt Ccy="EUR">{amount}</Amt>' if amount else ""
    return f"<TxDtls>{refs}{stated}{more}</TxDtls>"


def entry(amount, *transactions, day="2026-03-02", status="BOOK", more=""):
    side = "DBIT" if amount.startswith("-") else "CRDT"
    return (
        f'<Ntry><Amt Ccy="EUR">{amount.lstrip("-")}</Amt><CdtDbtInd>{side}</CdtDbtInd>'
        f"<Sts><Cd>{status}</Cd></Sts><BookgDt><Dt>{day}</Dt></BookgDt>{more}"
        f"<NtryDtls>{''.join(transactions)}</NtryDtls></Ntry>\n"
    )


def period(first, last):
    return f"<FrToDt><FrDtTm>{first}T00:00:00</FrDtTm><ToDtTm>{last}T23:59:59</ToDtTm></FrToDt>"


def charges(amount, included):
    record = f'<Amt Ccy="EUR">{amount}</Amt><ChrgInclInd>{str(included).lower()}</ChrgInclInd>'
    return f"<Chrgs><Rcrd>{record}</Rcrd></Chrgs>"


def camt(*parts, kind="053"):
    outer, inner = {"053": ("Stmt", "Stmt"), "054": ("DbtCdtNtfctn", "Ntfctn")}[kind]
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        f'<Document xmlns="urn:iso:std:iso:20022:tech:xsd:camt.{kind}.001.08"><BkToCstmr{outer}>'
        f"<{inner}><Id>S1</Id>\n{''.join(parts)}</{inner}></BkToCstmr{outer}></Document>"
    )
