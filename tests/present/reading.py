"""Reading a report back, with the standard library's parsers."""

import base64
import io
from html.parser import HTMLParser
from xml.etree import ElementTree

import pandas as pd

_VOID = {"meta", "img"}


class Page(HTMLParser):
    """The HTML as a tree. An unbalanced tag fails the test."""

    def __init__(self, html):
        super().__init__()
        self._builder = ElementTree.TreeBuilder()
        self._open = []
        self.feed(html)
        self.root = self._builder.close()

    def handle_starttag(self, tag, attributes):
        self._builder.start(tag, dict(attributes))
        self._open.append(tag)
        if tag in _VOID:
            self.handle_endtag(tag)

    def handle_endtag(self, tag):
        assert self._open.pop() == tag
        self._builder.end(tag)

    def handle_data(self, data):
        if self._open:
            self._builder.data(data)

    def named(self, name, tag="*"):
        return self.root.findall(f".//{tag}[@data-name='{name}']")

    def tags(self):
        return {element.tag for element in self.root.iter()}


def words(element):
    return " ".join("".join(element.itertext()).split())


def rows(table):
    return [[(cell.text or "").strip() for cell in row] for row in table.iter("tr")]


def linked_table(element):
    content = base64.b64decode(element.find("a").get("href").partition(",")[2])
    return pd.read_csv(io.BytesIO(content))


def drawn_words(svg):
    texts = ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    return [text.text for text in texts]
