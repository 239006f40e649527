// Single sign-on by the code flow with PKCE. The broker talks to the provider; this
// tab keeps the state and the verifier while it is away.
import * as api from "./api.js";

const TRIP_KEY = "cairn.signon";

/** The provider sends the browser back here. */
const redirectURI = () => location.origin + location.pathname;

/** @returns {Promise<boolean>} */
export const isOffered = () => api.signOn("GET", []).then((answer) => answer.enabled, () => false);

/** Leaves for the provider's login page. */
export async function depart() {
  const { url, state, verifier } = await api.signOn("POST", ["start"], { redirect_uri: redirectURI() });
  sessionStorage.setItem(TRIP_KEY, JSON.stringify({ state, verifier, hash: location.hash }));
  location.assign(url);
}

/** Finishes the login if the address is the provider's answer, and goes on to the page that was asked for. */
export async function arrive() {
  const answer = new URLSearchParams(location.search);
  if (!answer.has("state")) return;
  /** @type {{state: string, verifier: string, hash: string} | null} */
  const trip = JSON.parse(sessionStorage.getItem(TRIP_KEY) ?? "null");
  sessionStorage.removeItem(TRIP_KEY);
  history.replaceState(null, "", redirectURI() + (trip?.hash ?? ""));
  if (!trip || trip.state !== answer.get("state")) throw new Error("This login was not begun in this tab. Log in again.");
  if (answer.has("error")) throw new Error(`The provider refused the login: ${answer.get("error_description") ?? answer.get("error")}`);
  const { token } = await api.signOn("POST", ["finish"], { redirect_uri: redirectURI(), code: answer.get("code"), verifier: trip.verifier });
  api.keepToken(token);
}
