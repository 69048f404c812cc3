import sys

from worker.output.terminal import console, printable, progress


def test_printable_text_keeps_its_length_and_loses_its_controls():
    assert printable("a\x1b[2J\r\n\u202eb\x9b\ud800é") == "a\ufffd[2J  \ufffdb\ufffd\ufffdé"


def test_the_console_obeys_no_markup(capsys):
    console().print("[bold]a[/oops] :smile:")
    assert capsys.readouterr().out == "[bold]a[/oops] :smile:\n"


def test_progress_shows_only_on_a_terminal(capsys, monkeypatch):
    with progress("Working") as update:
        update("Halfway", 0.5)
    assert capsys.readouterr() == ("", "")

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress("Working") as update:
        update("Halfway", 0.5)
    out, err = capsys.readouterr()
    assert out == ""
    assert "Halfway" in err
    assert "50%" in err
