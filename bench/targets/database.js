import pg from 'pg';

/** Runs SQL on a connection of its own. */
export async function sql(url, text, values) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return await client.query(text, values);
  } finally {
    await client.end();
  }
}

let databases = 0;

/** The URL of a new, empty database in the cluster. */
export async function createDatabase(cluster) {
  const name = `bench_${databases++}`;
  await sql(cluster.url, `CREATE DATABASE ${name}`);
  return new URL(name, cluster.url).href;
}
