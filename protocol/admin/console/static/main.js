// Starts the console: the login, and then the page that the address names.
import * as api from "./lib/api.js";
import { show } from "./lib/dom.js";
import * as format from "./lib/format.js";
import { loadSession, session } from "./lib/session.js";
import { arrive } from "./lib/signon.js";
import { restoreTheme } from "./lib/theme.js";
import { loginPage, outagePage } from "./pages/login.js";
import { openShell } from "./shell.js";
import { setDialogAside } from "./ui/dialog.js";
import { INTERVAL_MS, refresh } from "./ui/live.js";

async function enter() {
  await loadSession();
  openShell();
}

/**
 * Hides the page that is open, so that what its user has typed outlasts a login.
 * @param {HTMLElement} shell
 * @returns {() => Promise<void>} what to do after the login
 */
function setAside(shell) {
  const { name } = session;
  const { title } = document;
  const restoreDialog = setDialogAside();
  shell.hidden = true;
  return async () => {
    await loadSession();
    if (session.name !== name) return location.reload(); // leaves nothing of the other user's in memory
    document.querySelector(".login")?.remove();
    document.title = title;
    shell.hidden = false;
    restoreDialog();
    refresh();
  };
}

/** @param {string} [why] */
function askForLogin(why) {
  if (document.querySelector(".login")) return;
  const shell = document.querySelector(".shell");
  if (shell instanceof HTMLElement) document.body.append(loginPage(setAside(shell), why));
  else show(document.body, loginPage(enter, why));
  document.title = "Log in · Cairn";
  /** @type {HTMLElement | null} */ (document.querySelector(".login input"))?.focus();
}

/** Goes on trying while the broker cannot serve. */
async function start() {
  try {
    if (api.hasToken()) return await enter();
    await api.signOn("GET", []); // it needs no login, and fails as all else would
    askForLogin();
  } catch (error) {
    if (!(error instanceof api.ApiError && error.passing) || error.status === 401) return askForLogin(format.reason(error));
    document.title = "Unavailable · Cairn";
    show(document.body, outagePage(error.message));
    setTimeout(start, INTERVAL_MS);
  }
}

restoreTheme();
api.events.addEventListener("expired", () => askForLogin("Your login has ended. Log in to go on where you were."));
arrive().then(start, (error) => askForLogin(format.reason(error)));
