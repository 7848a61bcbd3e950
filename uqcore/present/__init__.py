"""What is shown and how it is worded, for the pages and the report alike. No Streamlit here."""
