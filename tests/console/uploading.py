"""Sends a form with files, as a browser does."""

from tests.console.browser import Page


def send(browser, page, action, files=None, **fields):
    path, values = browser.fill(page, action, **fields)
    # An input with no file chosen is sent too, and makes the form multipart.
    files = files or {"file": ("", b"")}
    return Page(browser.http.post(path, data=values, files=files))


def upload(browser, content, name="march.csv", **fields):
    data = content.encode() if isinstance(content, str) else content
    page = browser.open("books/statement")
    return send(browser, page, "/statement", {"file": (name, data)}, **fields)


def counts(page):
    """How many lines of each finding a report shows."""
    lists = page.tree.find_class("lines")
    return {each.get("id"): int(each.find_class("badge")[0].text) for each in lists}


def offers(page):
    return page.tree.xpath("//*[@id='offers']//input/@value")
