import { currentQuery, withQuery } from "../address.js";
import { segment } from "../api.js";
import { getPromptly } from "../live.js";
import { poll } from "../poll.js";
import { h, put } from "../ui/dom.js";
import { badge, errorNotice, notice, outlet } from "../ui/feedback.js";
import { time } from "../ui/format.js";
import { link, page, stack } from "../ui/page.js";
import { liveArea, redraw } from "../ui/redraw.js";
import { queuesCard } from "./queues.js";
import { trafficPanels } from "./traffic.js";

const TRAFFIC_INTERVAL_MS = 2000;

/** Somebody with roles in several tenants sees one at a time. */
function chosenTenant({ readableTenants }) {
  const wanted = currentQuery().get("tenant");
  return readableTenants.includes(wanted) ? wanted : readableTenants[0];
}

function tenantChooser({ readableTenants }, chosen) {
  const links = readableTenants.map((tenant) =>
    h("a", { href: `#${withQuery("/", { tenant })}`, "aria-current": tenant === chosen && "page" }, tenant),
  );
  return links.length > 1 && h("nav", { class: "tabs", "aria-label": "Tenants" }, links);
}

/** One tenant's traffic, or with an empty `path` everyone's. */
function trafficArea(path, { live, signal }) {
  const errors = outlet();
  const body = liveArea();
  async function follow() {
    try {
      redraw(body, trafficPanels(path, await getPromptly(`${path}/traffic`)));
      redraw(errors);
      body.classList.remove("stale");
    } catch (error) {
      // When nothing answers, the page says so once.
      redraw(errors, !live.error && notice("warn", `The traffic is not live. ${error.message}`));
      body.classList.add("stale");
    }
  }
  poll(signal, TRAFFIC_INTERVAL_MS, follow);
  return [errors, body];
}

function scopeOf(context) {
  const { roles } = context;
  if (roles.readsEverything) return { name: "All tenants, on all nodes", content: trafficArea("", context) };
  const tenant = chosenTenant(roles);
  if (!tenant) return { content: notice("plain", "Your roles do not include a tenant's traffic.") };
  const path = `/tenants/${segment(tenant)}`;
  const content = [tenantChooser(roles, tenant), trafficArea(path, context)];
  return { name: [link(path, tenant), ", on all nodes"], content };
}

function healthBadge({ error, status }) {
  if (error) return badge("bad", "Not live");
  return status.store_is_up ? badge("good", "Store is up") : badge("bad", "Store is down");
}

const silenceNotices = ({ error, answeredAt }) => [
  errorNotice(error),
  h("small", {}, "The figures below are from ", time(new Date(answeredAt).toISOString()), "."),
];

export function overviewView(context) {
  const { live, signal } = context;
  const scope = scopeOf(context);
  const health = h("span");
  const errors = outlet();
  const body = stack(scope.content, queuesCard(context));
  function draw() {
    put(health, healthBadge(live));
    redraw(errors, live.error && silenceNotices(live));
    body.classList.toggle("stale", live.error !== null);
  }
  live.addEventListener("sample", draw, { signal });
  draw();
  return page({ title: "Overview", aside: [h("span", { class: "muted" }, scope.name), health] }, errors, body);
}
