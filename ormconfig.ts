/** For TypeORM's own command line, which drafts a migration from changed entities. */
import { DataSource } from 'typeorm';
import { BASE_OPTIONS } from './src/database/data-source.js';

export default new DataSource({ ...BASE_OPTIONS, url: process.env.DATABASE_URL });
