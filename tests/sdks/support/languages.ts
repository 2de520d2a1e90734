/** The languages under test; `run` leaves out those that it cannot build. */
export const LANGUAGES = (process.env.SDK_LANGUAGES ?? "rust python typescript").split(" ").filter(Boolean);
