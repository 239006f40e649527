import { run } from "../scenarios.js";
import { scenarios as forms } from "./forms.js";
import { scenarios as jms } from "./jms.js";
import { scenarios as markup } from "./markup.js";
import { scenarios as operator } from "./operator.js";
import { scenarios as origins } from "./origins.js";
import { scenarios as pages } from "./pages.js";
import { scenarios as previews } from "./previews.js";
import { browser } from "./rig.js";
import { scenarios as streams } from "./streams.js";

try {
  await run("playwright-core", { ...operator, ...previews, ...forms, ...pages, ...jms, ...streams, ...markup, ...origins });
} finally {
  await browser.close();
}
