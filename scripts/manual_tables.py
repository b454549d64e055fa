"""For the manual: GitHub needs a backslash before a bar in a table, and MkDocs would show it."""


def on_page_content(html, **_):
    return html.replace("\\|", "|")
