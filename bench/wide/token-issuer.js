import { once } from 'node:events';
import { createServer } from 'node:http';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';

const AUDIENCE = 'runfeed';

/** As much of an OIDC provider as a verifier sees: discovery and keys, on loopback. */
export async function startTokenIssuer() {
  const header = { alg: 'RS256', kid: 'bench' };
  const { publicKey, privateKey } = await generateKeyPair(header.alg);
  const keys = [{ ...(await exportJWK(publicKey)), ...header }];
  const server = createServer((request, response) => {
    response.setHeader('Content-Type', 'application/json');
    response.end(JSON.stringify(request.url === '/jwks' ? { keys } : { issuer, jwks_uri: `${issuer}/jwks` }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const issuer = `http://127.0.0.1:${server.address().port}`;
  return {
    env: { RUNFEED_OIDC_ISSUER: issuer, RUNFEED_OIDC_AUDIENCE: AUDIENCE, RUNFEED_OIDC_SCOPES_CLAIM: 'scope' },
    sign: ({ subject, tenant_id, groups, scopes }) =>
      new SignJWT({ sub: subject, tenant_id, groups, scope: scopes.join(' '), iss: issuer, aud: AUDIENCE })
        .setProtectedHeader(header)
        .setExpirationTime('1h')
        .sign(privateKey),
    stop: () => server.close(),
  };
}
