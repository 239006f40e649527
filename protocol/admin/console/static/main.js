// Starts the console: the login, and then the page that the address names.
import * as api from "./lib/api.js";
import { show } from "./lib/dom.js";
import * as format from "./lib/format.js";
import { loadSession } from "./lib/session.js";
import { arrive } from "./lib/signon.js";
import { restoreTheme } from "./lib/theme.js";
import { loginPage } from "./pages/login.js";
import { openShell } from "./shell.js";

async function enter() {
  await loadSession();
  openShell();
}

/** @param {string} [why] */
function askForLogin(why) {
  if (document.querySelector(".login")) return;
  window.onhashchange = null;
  document.title = "Log in · Cairn";
  show(document.body, loginPage(enter, why));
  document.querySelector("input")?.focus();
}

restoreTheme();
api.events.addEventListener("expired", () => askForLogin("Your login has ended. Log in to go on where you were."));
arrive()
  .then(() => (api.hasToken() ? enter() : askForLogin()))
  .catch((error) => askForLogin(format.reason(error)));
