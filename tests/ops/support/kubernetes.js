import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { stringify } from "yaml";
import { freePort, plainEnv, run, scratch, start, until } from "./system.js";

async function startEtcd(folder) {
  const url = `http://127.0.0.1:${await freePort()}`;
  const args = [
    `--data-dir=${folder}/etcd`,
    `--listen-client-urls=${url}`,
    `--advertise-client-urls=${url}`,
    "--listen-peer-urls=http://127.0.0.1:0",
  ];
  const { stop } = await start("etcd", args, /ready to serve client requests/);
  return { url, stop };
}

async function startApiServer(folder, etcdUrl, token) {
  const port = await freePort();
  const key = `${folder}/service-accounts.key`;
  run("openssl", ["genrsa", "-out", key, "2048"]);
  writeFileSync(`${folder}/tokens.csv`, `${token},admin,admin,system:masters\n`);
  const args = [
    `--etcd-servers=${etcdUrl}`,
    "--bind-address=127.0.0.1",
    `--secure-port=${port}`,
    // The reconciler refuses to advertise a loopback address.
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    `--cert-dir=${folder}`,
    `--token-auth-file=${folder}/tokens.csv`,
    `--service-account-key-file=${key}`,
    `--service-account-signing-key-file=${key}`,
    "--service-account-issuer=https://example.com",
    "--service-cluster-ip-range=10.96.0.0/16",
  ];
  const { stop } = await start("kube-apiserver", args, /Serving securely/);
  return { url: `https://127.0.0.1:${port}`, stop };
}

/** An environment in which helm and kubectl know this cluster, and none of the developer's. */
function clientEnv(folder, server, token) {
  const config = {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: "test", cluster: { server, "certificate-authority": `${folder}/apiserver.crt` } }],
    users: [{ name: "test", user: { token } }],
    contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
    "current-context": "test",
  };
  writeFileSync(`${folder}/kubeconfig`, stringify(config), { mode: 0o600 });
  return { PATH: plainEnv.PATH, HOME: folder, KUBECONFIG: `${folder}/kubeconfig` };
}

/** Starts a real API server. It has no controllers and no machines, so it stores objects but runs no pod. */
export async function startKubernetes() {
  const folder = scratch();
  const token = randomUUID();
  const etcd = await startEtcd(folder);
  let apiServer;
  const stop = () => Promise.all([apiServer?.stop(), etcd.stop()]);
  try {
    apiServer = await startApiServer(folder, etcd.url, token);
    const env = clientEnv(folder, apiServer.url, token);
    const runClient = (program, args) => run(program, args, { env });
    await until("the API server", () => succeeds(() => runClient("kubectl", ["get", "--raw=/readyz"])));
    return { run: runClient, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

function succeeds(action) {
  try {
    action();
    return true;
  } catch (error) {
    if (error.code === "ENOENT") throw error;
    return false;
  }
}
