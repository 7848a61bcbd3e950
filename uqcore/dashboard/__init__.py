"""What the pages share: the selection, the live panel and the widgets."""
