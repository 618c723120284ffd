const REFUSALS: [code: RegExp, words: string][] = [
  [
    /SELF_SIGNED_CERT|^UNABLE_TO_(GET_ISSUER_CERT|VERIFY_LEAF)|^CERT_(UNTRUSTED|SIGNATURE_FAILURE)/,
    "its TLS certificate is not from a trusted authority. Give that authority's certificate as tls.ca",
  ],
  [/^CERT_(HAS_EXPIRED|NOT_YET_VALID)/, "its TLS certificate has expired, or is not valid yet"],
  [/^ERR_TLS_CERT_ALTNAME_INVALID/, "its TLS certificate is for another host name. Use a name that it lists"],
  [
    /^ERR_SSL_.*ALERT_(CERTIFICATE_|BAD_CERTIFICATE|UNKNOWN_CA|HANDSHAKE_FAILURE)/,
    "it refused the TLS handshake. If it wants a client certificate, give one that it trusts as tls.cert and tls.key",
  ],
];

/** Why a TLS handshake failed, and the fix, if that is what `error` says. No request was sent then. */
export function tlsRefusal(error: unknown): string | undefined {
  const { code, cause } = Object(error);
  const codes = [code, Object(cause).code].map(String);
  return REFUSALS.find(([pattern]) => codes.some((each) => pattern.test(each)))?.[1];
}
