export default function announcePostgres() {
  if (process.env.BRADK_TEST_DATABASE_URL) return;
  const news = "BRADK_TEST_DATABASE_URL is not set, so the Postgres tests";
  if (process.env.BRADK_REQUIRE_POSTGRES)
    throw new Error(`${news} cannot run, and BRADK_REQUIRE_POSTGRES needs them to.`);
  console.warn(`${news} are skipped. "source .ci/postgres.sh" starts a throwaway server.`);
}
