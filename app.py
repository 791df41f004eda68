"""The explorer, for `python app.py`, `gradio app.py` and a Space."""

from polycaption.viz import build_app

demo = build_app()

if __name__ == "__main__":
    demo.launch()
