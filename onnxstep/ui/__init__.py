"""The Streamlit app. pyproject.toml lists its layers."""
