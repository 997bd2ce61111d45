from paylatch_infra.progress import say


def test_text_is_printed_as_it_is(capsys):
    say("[bold]kill:ledger:unknown")
    assert capsys.readouterr().err == "[bold]kill:ledger:unknown\n"
