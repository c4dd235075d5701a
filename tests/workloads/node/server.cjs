// An Express server on loopback, which prints its port; or the client that keeps one busy.
// usage: server.cjs serve, or server.cjs ask PORT REQUESTS
"use strict";
const http = require("http");

function serve() {
  const app = require("express")();
  app.get("/items/:id", function listItems(request, response) {
    const items = Array.from({ length: 200 }, (_, i) => ({ i, id: request.params.id }));
    response.json(items);
  });
  const server = app.listen(0, "127.0.0.1", () => console.log(`${server.address().port} ready`));
}

async function ask(port, requests) {
  const agent = new http.Agent({ keepAlive: true });
  const get = (path) =>
    new Promise((resolve, reject) => {
      const take = (response) => response.resume().on("end", resolve);
      http.get({ host: "127.0.0.1", port, path, agent }, take).on("error", reject);
    });
  const client = async () => {
    while (requests-- > 0) await get(`/items/${requests}`);
  };
  await Promise.all([client(), client(), client(), client()]);
  agent.destroy();
}

if (process.argv[2] === "serve") serve();
else ask(...process.argv.slice(3).map(Number));
