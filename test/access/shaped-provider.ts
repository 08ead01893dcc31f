import { execFileSync } from 'node:child_process';
import { hash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import express from 'express';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { CONSOLE } from './provider-shapes.js';

function newCertificate() {
  const folder = mkdtempSync(join(process.env.TEST_FOLDER, 'provider-'));
  const [key, cert] = ['key.pem', 'cert.pem'].map((name) => join(folder, name));
  const request =
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=provider -addext subjectAltName=IP:127.0.0.1';
  execFileSync('openssl', [...request.split(' '), '-keyout', key, '-out', cert], { stdio: 'pipe' });
  return { path: cert, tls: { key: readFileSync(key), cert: readFileSync(cert) } };
}

/**
 * A provider on loopback, over HTTPS, in one of the `SHAPES` and at the path of `realIssuer`. It signs its one person in
 * unasked. `issued` lists its token responses, `sign` makes any token, and `certificate` is the file to trust.
 */
export async function startShapedProvider(shape, realIssuer) {
  const { path: certificate, tls } = newCertificate();
  const app = express().use(express.urlencoded(), (_, response, next) => {
    response.set('Access-Control-Allow-Origin', '*');
    next();
  });
  const servers = [createServer(tls, app), createServer(tls, app)];
  await Promise.all(servers.map((server) => once(server.listen(0, '127.0.0.1'), 'listening')));
  const [origin, loginOrigin] = servers.map((server) => `https://127.0.0.1:${server.address().port}`);
  const issuer = origin + new URL(realIssuer).pathname;
  const loginBase = shape.hasLoginDomain ? loginOrigin : issuer;
  const discovery = {
    issuer,
    authorization_endpoint: new URL(shape.endpoints.authorize, loginBase).href,
    token_endpoint: new URL(shape.endpoints.token, loginBase).href,
    jwks_uri: new URL(shape.endpoints.keys, issuer).href,
  };
  const pathOf = (url) => new URL(url).pathname;

  const { publicKey, privateKey } = await generateKeyPair('RS256');
  const keys = [{ ...(await exportJWK(publicKey)), kid: 'k1', use: 'sig' }];
  const sign = (claims) =>
    new SignJWT({ iss: issuer, jti: randomUUID(), ...claims })
      .setProtectedHeader({ alg: 'RS256', kid: 'k1', ...shape.header })
      .setIssuedAt()
      .setExpirationTime('10m')
      .sign(privateKey);

  /** Sign-in requests, by the code or refresh token that stands for them. Each is good once. */
  const grants = new Map();
  const issued = [];
  function grant(request) {
    const secret = randomUUID();
    grants.set(secret, request);
    return secret;
  }

  app.get(pathOf(`${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`), (_, response) =>
    response.json(discovery),
  );
  app.get(pathOf(discovery.jwks_uri), (_, response) => response.json({ keys }));
  app.get(pathOf(discovery.authorization_endpoint), ({ query }, response) => {
    const result =
      query.client_id === CONSOLE && shape.person(query)
        ? { code: grant(query) }
        : { error: 'invalid_request' };
    response.redirect(`${query.redirect_uri}?${new URLSearchParams({ ...result, state: query.state })}`);
  });
  app.post(pathOf(discovery.token_endpoint), async ({ body }, response) => {
    const secret = body.code ?? body.refresh_token;
    const request = grants.get(secret);
    const isGood =
      grants.delete(secret) &&
      (!body.code || hash('sha256', body.code_verifier, 'base64url') === request.code_challenge);
    if (!isGood) return response.status(400).json({ error: 'invalid_grant' });
    const mayRenew = !shape.needsOfflineAccess || request.scope.includes('offline_access');
    const tokens = {
      token_type: 'Bearer',
      expires_in: 600,
      access_token: await sign(shape.person(request)),
      id_token: await sign({ aud: CONSOLE, ...shape.idToken }),
      refresh_token: mayRenew ? grant(request) : undefined,
    };
    issued.push(tokens);
    response.json(tokens);
  });

  const stop = () => servers.forEach((server) => server.close().closeAllConnections());
  return { issuer, discovery, certificate, issued, sign, stop };
}
