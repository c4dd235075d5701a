"""A Flask application whose one page is slow in one function."""

from time import thread_time as clock

import flask

app = flask.Flask(__name__)


def add_up_prices():
    end = clock() + 0.02
    while clock() < end:
        sum(range(100))


@app.route("/basket")
def basket():
    add_up_prices()
    return flask.render_template_string("{{ price }} pence", price=12)
